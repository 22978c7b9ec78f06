"""Tables whose small counts or units hide a difference in depth between the groups."""

import numpy as np
import pytest
from bad_methods import plain_wilcoxon, proportions, wilcoxon
from builders import assert_same, community, run, table_of
from criteria import assert_level

import scsign as ss

GROUP = np.repeat(["deep", "shallow"], 100)
LENGTHS = np.random.default_rng(0).lognormal(0, 0.8, 200)


def unequal_depths(seed):
    rng = np.random.default_rng(seed)
    return rng.binomial(community(rng, 200, 200, depth=12_000), np.repeat([1, 0.25], 100)[:, None])


def closed(values, total):
    return total * values / values.sum(axis=1, keepdims=True)


FORMS = {
    "no singletons": lambda counts: counts * (counts > 1),
    "nothing under 10": lambda counts: counts * (counts > 9),
    "proportions without singletons": lambda counts: closed(counts * (counts > 1), 1).astype(np.float32),
    "rounded counts per million": lambda counts: np.rint(closed(counts, 1e6)),
    "transcripts per million": lambda counts: closed(counts / LENGTHS, 1e6),
    "marker-based percentages": lambda counts: closed(counts * (counts > 2) / LENGTHS, 100).round(5),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.slow
def test_no_excess_of_small_p_values(form):
    studies = [table_of(FORMS[form](unequal_depths(seed)), group=GROUP) for seed in range(10)]
    bad = [wilcoxon(proportions(study), GROUP) for study in studies]
    assert_level([run(study)["pvalue"] for study in studies], bad=bad)


@pytest.mark.parametrize("method", ["aldex2", "ancom", "ancombc"])
def test_the_count_methods_respect_the_floor(method):
    counts = unequal_depths(0)
    adata = table_of(counts * (counts > 3), group=GROUP)
    assert not run(adata, method=method)["significant"].any()
    assert plain_wilcoxon(adata).any()
    assert adata.uns[method]["detection_floor"] == 4


def test_plain_counts_have_no_floor(small):
    run(small, reference="ctrl")
    assert small.uns["sign_test"]["detection_floor"] == 1


@pytest.mark.parametrize(
    ("form", "message"),
    [(FORMS["rounded counts per million"], "relative abundances"), (np.sign, "presence and absence")],
)
def test_whole_numbers_that_are_no_counts_are_refused(form, message):
    with pytest.raises(ValueError, match=message):
        run(table_of(form(unequal_depths(0)), group=GROUP), method="ancombc")


def test_one_shallow_sample_costs_little(study):
    adata = study("dietswap")
    adata = adata[adata.obs["timepoint"] == 1]
    counts, group = np.array(adata.X), adata.obs["nationality"].to_numpy()
    shallow = np.random.default_rng(0).multinomial(100, counts[0] / counts[0].sum())
    before = run(table_of(counts, group=group))
    after = run(table_of(np.vstack([counts, shallow]), group=np.append(group, group[0])))
    assert after["significant"].sum() >= 0.85 * before["significant"].sum() > 25


def test_the_library_size_from_before_filtering_is_used(small):
    options = {"reference": "ctrl", "groups": ["high"], "frame": "total"}
    part = run(ss.pp.filter_features(small, min_prevalence=0.9), **options)
    assert_same(part, run(small, **options), ["estimate", "pvalue"])


def test_a_spike_in_that_shallow_samples_lack_is_refused():
    spike = np.random.default_rng(0).poisson(np.repeat([3, 0.75], 100))
    with pytest.raises(ValueError, match=r"no reads in \d+ of the 100 samples of 'shallow'"):
        run(table_of(np.column_stack([spike, unequal_depths(0)]), group=GROUP), frame=["0"])


@pytest.mark.parametrize("method", ["sign_test", "aldex2", "ancom", "ancombc"])
def test_a_feature_that_never_reaches_a_soft_floor_is_not_tested(method):
    counts = unequal_depths(0)
    counts *= counts > 3
    counts[:, 0] = 2 * (np.arange(200) % 10 == 0)
    table = run(table_of(counts, group=GROUP), method=method)
    assert table.loc["0", ["status", "prevalence_group"]].tolist() == ["below detection floor", 0.1]
