"""A result depends on the arguments and the data as they stand: not on names, order, units or earlier calls."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from builders import assert_same, community, run
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import scsign as ss

DESIGNS = {
    "groups": {"groupby": "dx", "reference": "a", "covariates": ["age", "batch"]},
    "number": {"groupby": "age", "subject": "person"},
    "paired": {"groupby": "visit", "subject": "person"},
    "interaction": {"groupby": "arm", "interaction": "visit", "subject": "person", "covariates": ["weight"]},
    "trend": {"groupby": "dx", "trend": True, "groups": ["a", "b", "c"]},
    "pairwise": {"groupby": "dx", "pairwise": True, "covariates": ["weight"]},
    "rest": {"groupby": "dx", "reference": "rest"},
    "curve": {"groupby": "age", "curve": True, "covariates": ["weight"]},
}
WEIGHTS = {"groupby": "dx", "covariates": ["weight"], "contrasts": {"both": {"b": 0.5, "c": 0.5, "a": -1}}}
METHODS = {
    "sign_test": {},
    "moderated_test": {},
    "aldex2": {"n_instances": 4},
    "ancom": {},
    "ancombc": {},
    "meta_analysis": {"cohort": "site"},
}
FRAMED = ("sign_test", "moderated_test", "meta_analysis", "screen")
CALLS = [
    *(
        pytest.param(method, own | design, id=f"{method}-{name}")
        for method, own in METHODS.items()
        for name, design in DESIGNS.items()
        if name != "curve" or method in FRAMED[:2]
    ),
    *(
        pytest.param(method, METHODS[method] | {"groupby": "arm", "published": True}, id=f"{method}-published")
        for method in ("aldex2", "ancom", "ancombc")
    ),
    pytest.param("sign_test", {"groupby": "arm", "published": True, "frame": "total"}, id="sign_test-published"),
    pytest.param("sign_test", DESIGNS["groups"] | {"sign": "presence"}, id="sign_test-presence"),
    pytest.param("moderated_test", WEIGHTS, id="moderated_test-weights"),
    pytest.param("screen", {"exposures": ["age", "arm"], "covariates": ["weight"]}, id="screen"),
]
COLUMNS = ["dx", "arm", "visit", "person", "site", "batch", "age", "weight"]
# Among them are names that sound like another column's role.
NAMES = ["subject", "donor_id", "batch", "time", "pre", "score", "type", "x 1", "Größe", "group", "0", "cage"]
NAMING = ("groupby", "covariates", "subject", "interaction", "cohort", "exposures")
FORMS = {
    "counts": lambda counts, lengths: counts,
    "proportions": lambda counts, lengths: counts / counts.sum(axis=1, keepdims=True),
    "coverages": lambda counts, lengths: counts / lengths,
    "concentrations": lambda counts, lengths: (counts + 0.5) / lengths,
}
UNITS = st.floats(-6, 6).map(lambda power: 1.0123 * 10**power)


def study(seed, form):
    rng, person = np.random.default_rng(seed), np.arange(48) // 2
    obs = {
        "dx": rng.permuted(np.tile(list("aaaabbbbcccc"), (4, 1)), axis=1).ravel(),
        "arm": np.array(["placebo", "treated"])[(person % 12 < 4) * 1],
        "visit": ["day2", "day12"] * 24,
        "person": person,
        "site": person // 12,
        "batch": rng.permutation(48) % 4,
        "age": rng.normal(50, 10, 24)[person],
        "weight": rng.lognormal(4, 0.3, 48),
    }
    values = FORMS[form](community(rng, 48, 24), rng.lognormal(0, 0.5, 24))
    return ad.AnnData(values * 1.0, obs=pd.DataFrame(obs).rename(index="s{}".format))


@pytest.mark.filterwarnings("ignore::scsign.ScsignWarning")
def test_order_does_not_decide_a_value_that_is_scaled_onto_the_detection_limit():
    adata = study(421, "concentrations")[24:]
    shuffled = adata[np.random.default_rng(1).permutation(24)]
    first, second = (run(own.copy(), **DESIGNS["interaction"], frame="none") for own in (adata, shuffled))
    assert_same(first, second)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::scsign.ScsignWarning")
@pytest.mark.parametrize(("method", "arguments"), CALLS)
@settings(
    max_examples=3,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.generate],
)
@given(data=st.data())
def test_names_order_units_and_earlier_calls_change_nothing(method, arguments, data):
    seed, names = data.draw(st.integers(0, 10**6)), dict(zip(COLUMNS, data.draw(st.permutations(NAMES)), strict=False))
    form = (
        data.draw(st.sampled_from(list(FORMS)))
        if method in FRAMED and not {"published", "sign"} & set(arguments)
        else "counts"
    )
    arguments = arguments | ({"frame": "none"} if form == "concentrations" else {})
    adata, rng, test = study(seed, form), np.random.default_rng(seed), getattr(ss.tl, method)

    # An earlier test, of a table that had one more feature.
    other = ad.concat([adata, ad.AnnData(adata.X[:, :1] * 3, obs=adata.obs[[]], var={"var_names": ["x"]})], axis=1)
    other.obs = adata.obs.copy()
    earlier = data.draw(st.sampled_from(FRAMED[:2] if form != "counts" else list(METHODS)[:5]))
    getattr(ss.tl, earlier)(other, "arm", **METHODS[earlier], key_added=data.draw(st.sampled_from([method, "first"])))
    samples, features = rng.permutation(48), rng.permutation(24)
    other = other[samples, features].copy()
    other.obs_names, other.var_names = (rng.permutation(size).astype(str) for size in other.shape)
    other.X = other.X * (1 if form == "counts" else data.draw(UNITS))
    for column in set(arguments.get("covariates", ())):
        other.obs[column] = other.obs[column] * data.draw(UNITS)
    other.obs = other.obs[rng.permutation(other.obs.columns)].rename(columns=names)
    renamed = {
        key: [names[own] for own in value[::-1]]
        if key == "covariates"
        else [names[own] for own in value]
        if isinstance(value, list)
        else names[value]
        for key, value in arguments.items()
        if key in NAMING
    }

    test(adata, **arguments)
    test(other, **arguments | renamed)
    expected, found = (ss.get.results(own, method).filter(regex="^(?!mean_share)") for own in (adata, other))
    expected = expected.iloc[(np.arange(len(expected) // 24)[:, None] * 24 + features).ravel()]
    assert found["status"].tolist() == expected["status"].tolist()
    assert (found["status"] == "tested").any()
    found, expected = (table.select_dtypes("number") for table in (found, expected))
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.filterwarnings("ignore::scsign.ScsignWarning")
@pytest.mark.parametrize("design", [name for name in DESIGNS if name != "curve"])
@pytest.mark.parametrize("method", ["community_test", "clade_test", "set_test"])
@pytest.mark.parametrize("form", ["counts", "proportions"])
@pytest.mark.slow
def test_nor_do_they_change_what_is_found_of_several_features_together(method, design, form):
    adata, rng = study(0, form), np.random.default_rng(0)
    adata.var["phylum"], adata.var["genus"] = ([f"T{own % size}" for own in range(24)] for size in (3, 9))
    other = adata[rng.permutation(48), rng.permutation(24)].copy()
    other.obs_names, other.var_names = (rng.permutation(size).astype(str) for size in other.shape)
    other.X, other.obs["weight"] = other.X * (1 if form == "counts" else 100), other.obs["weight"] * 1000
    ss.tl.community_test(other, "arm", distance="jaccard", subject="person")
    arguments = DESIGNS[design] | ({"sets": "genus"} if method == "set_test" else {})
    expected, found = (
        run(own, method=method, **arguments).reset_index().sort_values(["contrast", "feature", "pvalue"])
        for own in (adata, other)
    )
    assert (found["status"] == "tested").any()
    np.testing.assert_allclose(found.select_dtypes("number"), expected.select_dtypes("number"), rtol=1e-4, atol=1e-5)
