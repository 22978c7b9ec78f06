"""Simulated studies and small tools for the tests of ALDEx2, ANCOM and ANCOM-BC."""

import warnings

import anndata as ad
import numpy as np
import pandas as pd
from bad_methods import lax_t, plain_wilcoxon
from criteria import assert_controlled

import scsign as ss


def run(method, adata, groupby="group", **options):
    """The result table of a test, indexed by feature."""
    getattr(ss.tl, method)(adata, groupby, **options)
    return ss.get.results(adata, method).set_index("feature")


def table(counts, **obs):
    counts = np.asarray(counts)
    samples, features = [f"s{i:03}" for i in range(len(counts))], [f"f{i:03}" for i in range(counts.shape[1])]
    return ad.AnnData(counts, obs=pd.DataFrame(obs, index=samples), var=pd.DataFrame(index=features))


def simulate(seed, sizes=(20, 20), *, depths=None, n_features=60, n_raised=0, repeats=1):
    """Sparse log-normal communities. The first `n_raised` features are 6 times higher outside level "a"."""
    rng = np.random.default_rng(seed)
    codes = np.repeat(np.arange(len(sizes)), sizes)
    logs = rng.permutation(np.linspace(-4, 4, n_features)) + rng.normal(size=(len(codes), n_features))
    logs[codes > 0, :n_raised] += np.log(6)
    codes, logs, subjects = (np.repeat(x, repeats, axis=0) for x in (codes, logs, np.arange(len(codes))))
    shares = np.exp(logs + rng.normal(0, 0.3, logs.shape))
    reads = 2000 * rng.lognormal(0, 0.3, len(codes)) * (1 if depths is None else np.array(depths)[codes])
    counts = rng.multinomial(reads.astype(int), shares / shares.sum(axis=1, keepdims=True))
    return table(counts, group=np.array(list("abcd"))[codes], subject=subjects)


def calls(method, **options):
    def hits(study):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r".* is too small for|The \d+ samples share", ss.ScsignWarning)
            return run(method, study, reference="a", **options)["significant"]

    return hits


NULLS = {
    "small groups": {"sizes": (5, 5)},
    "a small shallow group": {"sizes": (15, 65), "depths": (1, 5)},
    "a small deep group": {"sizes": (15, 65), "depths": (5, 1)},
}


def assert_seldom_calls(method, null, **options):
    bad = plain_wilcoxon if "depths" in NULLS[null] else lax_t
    assert_controlled(lambda seed: simulate(seed, **NULLS[null]), calls(method, **options), bad=bad)
