"""Sets of features."""

import gzip

import numpy as np
import pandas as pd
import pytest
from builders import assert_same, community, run, table_of
from criteria import assert_level
from scipy import stats
from stored_cases import saved

import scsign as ss

SETS = {"up": [str(own) for own in range(10, 22)], "flat": [str(own) for own in range(30, 45)]}


def of_sets(adata, sets=SETS, groupby="group", **arguments):
    return run(adata, groupby, method="set_test", sets=sets, **arguments)


@pytest.fixture
def changed():
    """The set "up" is twice as high in b."""
    counts = community(np.random.default_rng(0), 60, 120, depth=20_000)
    counts[1::2, 10:22] *= 2
    return table_of(counts, group=list("ab") * 30)


def test_a_joint_change_is_found_with_its_size(changed):
    table = of_sets(changed)
    assert table["significant"].to_dict() == {"up": True, "flat": False}
    assert table["n_features"].tolist() == [12, 15]
    assert table.loc["up", "log2fc_low"] < 1 < table.loc["up", "log2fc_high"]
    assert table.loc["up", "log2fc"] == pytest.approx(run(changed).loc[SETS["up"], "log2fc"].mean(), abs=0.02)


def test_all_forms_of_sets_agree(changed, tmp_path):
    expected = of_sets(changed)
    pairs = pd.DataFrame([(name, own) for name, ids in SETS.items() for own in ids], columns=["source", "target"])
    changed.var["pathway"] = pairs.set_index("target")["source"]
    text = "".join("\t".join([name, "", *ids, "absent", ids[0], ""]) + "\r\n" for name, ids in SETS.items())
    (tmp_path / "sets.gmt").write_text(text, encoding="utf-8-sig")
    (tmp_path / "sets.gmt.gz").write_bytes(gzip.compress(text.encode("utf-16")))
    numbered = pairs.assign(target=pairs["target"].astype(float), weight=3)
    for sets in "pathway", pairs, numbered, tmp_path / "sets.gmt", str(tmp_path / "sets.gmt.gz"):
        assert_same(of_sets(changed, sets), expected, ["statistic", "log2fc", "n_features"])


def test_members_can_be_named_by_a_column(changed):
    expected = of_sets(changed)
    changed.var["symbol"], changed.var_names = changed.var_names, "ENSG" + changed.var_names
    with pytest.raises(ValueError, match="Pass match_by='symbol'"):
        of_sets(changed)
    assert_same(of_sets(changed, match_by="symbol"), expected)


def test_negative_weights_turn_the_set_round(changed):
    pairs = pd.DataFrame({"source": "up", "target": SETS["up"]})
    plain, turned = (of_sets(changed, pairs.assign(weight=weight)).loc["up"] for weight in (1, -1))
    assert (turned["statistic"], turned["log2fc"]) == pytest.approx((-plain["statistic"], -plain["log2fc"]))


def test_copies_of_a_feature_are_no_further_evidence():
    values = np.random.default_rng(0).normal(size=(40, 200))
    values[1::2, 0] += 0.6
    values[:, 1:6] = values[:, :1]
    adata = table_of(values, group=list("ab") * 20)
    single = run(adata, frame="none").loc["0", "statistic"]
    copies = of_sets(adata, {"copies": list("012345")}, frame="none").loc["copies", "statistic"]
    assert 0.9 * single < copies < 1.01 * single


def test_more_doubt_about_the_shift_weakens_a_set():
    rng = np.random.default_rng(0)
    means = np.full((60, 200), 200.0)
    means[1::2] *= np.exp(np.linspace(-1, 1, 200))  # no majority is unchanged, so the shift cannot be known
    adata = table_of(rng.poisson(means * rng.lognormal(0, 0.3, means.shape)), group=list("ab") * 30)
    sets = {"slight": adata.var_names[125:165]}
    known, doubtful = (of_sets(adata, sets, frame=frame).loc["slight"] for frame in ("total", "stable"))
    assert known["significant"]
    assert doubtful["statistic"] < known["statistic"] / 1.5


def test_a_set_without_enough_members_keeps_its_row(changed, tmp_path):
    table = of_sets(changed, SETS | {"one": ["3"], "none": ["absent"], "=1+1/x": []})
    assert table["status"].tolist() == ["tested"] * 2 + ["too few features"] * 3
    pd.testing.assert_frame_equal(ss.get.results(saved(changed, tmp_path)).set_index("feature"), table)
    assert "of 2 sets" in ss.pl.forest(changed).texts[-1].get_text()


@pytest.mark.parametrize(
    ("sets", "error", "message"),
    [
        ("nope", KeyError, "not a column of var or a file"),
        ({}, ValueError, "no set with any member"),
        (["1", "2"], TypeError, "not list"),
        (pd.DataFrame({"set": ["a"], "gene": ["1"]}), ValueError, "'source' and 'target'"),
        (pd.DataFrame({"source": ["a"], "target": ["1"], "weight": ["x"]}), ValueError, "a number in every row"),
        ({"a": ["1"]}, ValueError, "No set has 2 members"),
        ({"a": {"1": -1, "2": 1}}, TypeError, "For weights, give a data frame"),
    ],
)
def test_bad_sets_are_refused(changed, sets, error, message):
    with pytest.raises(error, match=message):
        of_sets(changed, sets)


@pytest.mark.parametrize(
    ("text", "message"), [("a,x,1,2\n", "Line 1 is not a set"), ("a\tx\t1\t2\na\tx\t3\t4\n", "'a'")]
)
def test_a_bad_file_is_named(changed, tmp_path, text, message):
    (tmp_path / "sets.gmt").write_text(text)
    with pytest.raises(ValueError, match=f"sets.gmt.*{message}"):
        of_sets(changed, tmp_path / "sets.gmt")


@pytest.mark.slow
def test_correlated_members_hold_the_level():
    pvalues, independent = [], []
    for seed in range(100):
        rng, module = np.random.default_rng(seed), np.arange(200) // 20
        logs = rng.normal(4, 0.5, (30, 200)) + rng.normal(0, 0.5, (30, 10))[:, module]
        adata = table_of(rng.poisson(np.exp(logs)), group=list("ab") * 15)
        adata.var["module"] = module
        pvalues.append(of_sets(adata, "module")["pvalue"])
        z = stats.ttest_ind(logs[::2], logs[1::2]).statistic
        independent.append(2 * stats.norm.sf(np.abs(z.reshape(10, 20).sum(axis=1)) / np.sqrt(20)))
    assert_level(pvalues, bad=independent)


@pytest.mark.filterwarnings("ignore::scsign.ScsignWarning")
def test_anaerobes_live_below_the_gum_line(study):
    table = of_sets(study("hmp_plaque"), "oxygen", "subsite", subject="subject")
    assert table.loc[["Aerobic", "Anaerobic"], "higher_in"].tolist() == ["Supragingival Plaque", "Subgingival Plaque"]
    assert table.loc["Anaerobic", "significant"]
