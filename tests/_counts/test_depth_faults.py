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
def test_a_guessed_floor_does_not_hide_a_faint_marker(method):
    counts = community(np.random.default_rng(0), 200, 200, depth=12_000)
    counts *= counts > 3
    counts[:, 0] = 2 * (GROUP == "deep")
    adata = table_of(counts, group=GROUP)
    assert run(adata, method=method).loc["0", "significant"]
    assert adata.uns[method]["detection_floor"] == 4


def test_nor_does_the_floor_of_a_table_without_whole_reads():
    values = unequal_depths(0) / LENGTHS
    values[:, 0] = np.where(GROUP == "shallow", 2 * values.min(where=values > 0, initial=1), 0)
    assert run(table_of(closed(values, 1e6), group=GROUP)).loc["0", "significant"]


@pytest.mark.parametrize("method", ["sign_test", "moderated_test", "aldex2", "ancom", "ancombc"])
def test_a_floor_in_one_group_applies_to_both(method):
    counts = community(np.random.default_rng(0), 60, 150)
    group = np.repeat(["filtered", "whole"], 30)
    one, both = (
        table_of(counts * ((counts > 2) | spared), group=group) for spared in ((group == "whole")[:, None], False)
    )
    table = run(one, method=method)
    assert plain_wilcoxon(one).any()
    assert not table["significant"].any()
    assert one.uns[method]["detection_floor"] == 3
    faint = (counts.max(axis=0) < 3) & ((one.X > 0).mean(axis=0) >= 0.05)
    assert set(table["status"][faint]) <= {"below detection floor"}
    assert table["estimate"].corr(run(both, method=method)["estimate"]) > 0.95


PSEUDOCOUNTS = {
    "one": lambda counts: counts + 1,
    "few zeros": lambda counts: (
        np.random.default_rng(0).poisson(np.random.default_rng(1).lognormal(1.3, 0.7, counts.shape)) + 1
    ),
    "a half": lambda counts: counts + 0.5,
    "in place of zeros": lambda counts: np.maximum(counts, 1),
    "then closed": lambda counts: closed(counts + 1, 1),
    "to proportions": lambda counts: closed(counts / LENGTHS, 1) + 1e-6,
}


@pytest.mark.parametrize("form", PSEUDOCOUNTS)
def test_a_pseudocount_is_refused(form):
    adata = table_of(PSEUDOCOUNTS[form](unequal_depths(0)), group=GROUP)
    for test in ss.tl.sign_test, ss.tl.moderated_test, *[ss.tl.ancombc] * (form == "one"):
        with pytest.raises(ValueError, match=r"pseudocount.*scale="):
            test(adata, "group")


def test_a_table_that_merely_has_no_zeros_runs():
    counts = community(np.random.default_rng(0), 12, 3000, depth=100_000)
    counts = counts[:, (counts > 0).all(axis=0)]
    assert (counts == 1).sum() > 100
    assert (run(table_of(counts, group=np.arange(12) % 2), method="moderated_test")["status"] == "tested").all()
