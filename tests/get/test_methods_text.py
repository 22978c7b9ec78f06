import pytest
from stored_cases import TWO, analysed, multimodal, paired, saved

import scsign as ss

CASES = [
    ("sign_test", {}, ["R-sign", "Kodalci and Thas 2023", "depth was matched", "score tests", "Hochberg"], ["Wald"]),
    ("sign_test", {"published": True}, ["RioNorm2", "median of", "Library size", "Wald"], ["matched", "latent"]),
    (
        "sign_test",
        {"published": True, "sign": "s", "estimator": "ri", "n_bootstrap": 5},
        ["S-sign", "Firth 1993", "regression imputation", "5 bootstrap"],
        ["probabilistic index"],
    ),
    ("sign_test", {"sign": "s", "frame": ["t00", "t01"]}, ["2 features, specified"], ["Firth", "latent"]),
    (
        "sign_test",
        {"frame": "none", "alpha": 0.1, "correction": "holm"},
        ["without a ref", "Holm", "0.1 "],
        ["matched"],
    ),
    ("sign_test", {"load": "age"}, ["measured load (age)"], ["reference frame"]),
    ("aldex2", {"n_instances": 4, "gamma": 0.5}, ["Fernandes", "4 Dirichlet", "gamma = 0.5", "matched"], ["Welch"]),
    ("aldex2", {"n_instances": 4, "published": True}, ["centred log ratio", "Welch", "Hochberg"], ["matched", "gamma"]),
    ("aldex2", {"n_instances": 4, "published": True, "covariates": ["age"]}, ["linear model", "Holm"], ["Welch"]),
    ("ancom", {}, ["Mandal", "70% of the other features (42)", "matched"], ["P-values", "ANOVA"]),
    ("ancom", {"published": True}, ["ANOVA", "Holm", "adaptive cutoff"], ["matched", "70%"]),
    ("ancombc", {}, ["Lin and Peddada", "t-tests", "uncertainty of that bias"], ["structural", "90%"]),
    ("ancombc", {"published": True, "structural_zeros": "absent"}, ["Wald", "90%", "structural zero"], ["uncertainty"]),
]


@pytest.mark.parametrize(("method", "options", "said", "unsaid"), CASES)
@pytest.mark.slow
def test_text_follows_the_parameters(method, options, said, unsaid, tmp_path):
    adata = ss.datasets.example()
    getattr(ss.tl, method)(adata, "group", **TWO, **options)
    text = ss.get.methods_text(adata, method)
    for words in [*said, "high (n = 24) with ctrl (n = 24)", ss.__version__, "fewer than 5%"]:
        assert words in text
    for words in [*unsaid, "None", "\n"]:
        assert words not in text
    assert ss.get.methods_text(saved(adata, tmp_path), method) == text


def test_designs():
    adata = analysed()
    levels = "low (n = 24) and high (n = 24) each with ctrl (n = 24), adjusting for age and sex."
    assert levels in ss.get.methods_text(adata, "levels")
    adata.obs.loc[adata.obs_names[:2], "age"] = None
    with pytest.warns(ss.ScsignWarning):
        ss.tl.sign_test(adata, "age")
    assert "continuous exposure in 70 samples. We left out 2 further samples (missing age: 2)" in ss.get.methods_text(
        adata
    )

    adata = paired()
    ss.tl.reference_frame(adata)
    ss.tl.sign_test(adata, "group", subject="person")
    ss.tl.null_check(adata, n_permutations=2)
    for words in ["24 subjects (person)", "compared within subjects", "RioNorm2", "2 times with group permuted within"]:
        assert words in ss.get.methods_text(adata)


def test_mudata_has_a_paragraph_for_each_modality():
    data = multimodal()
    taxa, metabolites = ss.get.methods_text(data).split("\n\n")
    assert "in the taxa data" in taxa
    assert metabolites == ss.get.methods_text(data, mod="metabolites")
    assert "without a reference frame" in metabolites
