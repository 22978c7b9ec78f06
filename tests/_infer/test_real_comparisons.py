"""Small seeded versions of benchmarks/real_studies.py and benchmarks/community_shifts.py."""

import pytest
import real
import shifts
from bad_methods import lax_wilcoxon, plain_wilcoxon
from builders import assert_no_contradiction, run
from community_shifts import shifted
from criteria import assert_controlled
from implant import COHORTS
from real_studies import JUDGED

import scsign as ss

pytestmark = [
    pytest.mark.slow,
    pytest.mark.usefixtures("shared"),
    pytest.mark.filterwarnings("ignore::scsign.ScsignWarning"),
]


def test_hits_replicate_in_the_other_half():
    studies = [real.load_study(name) for name in real.HALVES]
    tally = real.split_halves(JUDGED["sign_test"], studies)
    assert tally.opposite <= 0.015 * tally.hits
    assert tally.confirmed >= 2950


def against_load(name, studies=real.LOADS):
    return real.against_load(JUDGED[name], [real.load_study(study) for study in studies])


def test_hits_agree_with_the_measured_load():
    tally = against_load("sign_test")
    assert tally.opposite <= 9
    assert tally.confirmed >= 180


def test_ancombc_has_no_more_opposite_hits_than_the_original():
    assert against_load("ancombc").opposite <= against_load("ancombc, published").opposite


MISSED = pytest.mark.xfail(strict=True, reason="as many opposite hits as the original, among fewer hits")


@pytest.mark.parametrize(("method", "confirmed"), [pytest.param("ancombc", 43, marks=MISSED), ("aldex2", 23)])
def test_defaults_oppose_the_load_no_more_than_the_originals(method, confirmed):
    ours, published = (against_load(name, ("barlow_keto", "vieira_silva")) for name in (method, f"{method}, published"))
    assert ours.opposite / ours.hits <= published.opposite / published.hits
    assert ours.confirmed >= confirmed


@pytest.mark.parametrize("name", ["he_infants", "qin_cirrhosis"])
def test_one_sample_moves_nothing_much(name):
    assert real.leave_one_out(JUDGED["sign_test"], *real.load_study(name), samples=15) <= 1


@pytest.mark.parametrize(("drug", "n_lost"), [("vanc", 18), ("clinda", 4)])
def test_taxa_that_an_antibiotic_wipes_out_are_lower(study, drug, n_lost):
    with pytest.warns(ss.ScsignWarning, match="two readings"):
        table = run(study("schubert_mice"), "antibiotic", reference="control", groups=[drug])
    lost = table.query("prevalence_reference >= 0.8 and prevalence_group == 0")
    assert lost.query("significant")["higher_in"].tolist() == ["control"] * n_lost


@pytest.mark.parametrize("method", ["sign_test", "moderated_test"])
def test_commensals_that_dysbiosis_depletes_are_lower(study, method):
    hits = run(study("hmp2_ibd"), method=method, reference="control", subject="subject").query("significant")
    lower = hits.query("higher_in == 'control'").index
    assert len(lower) >= 40
    assert lower.str.contains("prausnitzii").any()


def test_real_hits_are_not_contradicted_and_seldom_warned_of(study):
    warned = 0
    for name in real.HALVES:
        adata = study(name)
        assert_no_contradiction(run(adata, reference="control"))
        warned += any("two readings" in message for message in adata.uns["sign_test"]["warnings"])
    assert warned <= 3


def test_cell_types_have_no_time_to_change(study):
    assert run(study("kang_cell_types"), subject="subject")["significant"].sum() == 0


def test_filtering_reverses_no_gene_and_the_deleted_one_leads(study):
    adata = study("yeast_snf2")
    filtered = adata[:, adata.X.sum(axis=0) >= 2000].copy()
    before, after = (run(each).query("significant") for each in (adata, filtered))
    assert len(after) > 1000
    assert not (before["estimate"] * after["estimate"] < 0).any()
    assert "YOR290C" in before[["log2fc_low", "log2fc_high"]].abs().min(axis=1).nlargest(5).index


@pytest.mark.parametrize("kind", shifts.KINDS)
def test_the_false_share_when_a_community_shifts(kind):
    def draw(index):
        seed, cohort = divmod(index, len(COHORTS))
        return shifted(kind, COHORTS[cohort], seed)[0]

    def hits(study):
        return run(study, reference="control", covariates=list(study.obs.columns.drop("group")))["significant"]

    # Where few features change, proportions mislead too little for a plain test to fail.
    bad = lax_wilcoxon if kind in ("guild", "responders", "lost") else plain_wilcoxon
    assert assert_controlled(draw, hits, bad=bad).mean() > 0.1
