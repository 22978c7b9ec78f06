"""The sign test in each cohort, pooled."""

from collections.abc import Mapping, Sequence

from scsign._many.meta import MetaAnalysis
from scsign._run import run
from scsign._types import Container, Contrasts, Seed


def meta_analysis(
    data: Container,
    groupby: str,
    *,
    cohort: str,
    reference: str | float | None = None,
    groups: Sequence[str | float] | None = None,
    contrasts: Contrasts | None = None,
    min_log2fc: float | None = None,
    covariates: Sequence[str] = (),
    subject: str | Sequence[str] | None = None,
    interaction: str | None = None,
    baseline: str | float | None = None,
    trend: bool = False,
    pairwise: bool = False,
    curve: bool = False,
    layer: str | Mapping[str, str] | None = None,
    scale: str | Mapping[str, str] | None = None,
    mod: str | Sequence[str] | None = None,
    min_prevalence: float = 0.05,
    published: bool = False,
    sign: str = "r",
    frame: str | Sequence[str] | Mapping[str, str | Sequence[str]] | None = None,
    load: str | None = None,
    shift_sd: float | None = None,
    missing: str | Mapping[str, str] | None = None,
    alpha: float = 0.05,
    correction: str | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    key_added: str = "meta_analysis",
) -> None:
    """Run :func:`sign_test` in each cohort alone, and pool the effects with random effects.

    The null hypothesis is that a feature's effect is zero on average over cohorts like these, so a change in one cohort
    alone is no hit. Each cohort has its own scale, detection floor, depth matching, shift and adjustment. A few cohorts
    say little of one feature's heterogeneity, so its law is learnt from all features, and each p-value and interval
    allows for what stays unknown. With two cohorts, a hit holds in those two together, and no more can be claimed.

    A feature that is zero or NaN throughout a cohort adds nothing from it, and one that is left with a single cohort
    is not tested. A cohort that lacks a level takes no part in its contrast. One that lacks a covariate altogether is
    not adjusted for it. A warning names each.

    The results gain `tau2` (the variance of the cohorts' true log odds), `i2` (its share of their observed variance,
    from 0 to 1) and `n_cohorts`. Read them with :func:`scsign.get.results`, which gives each cohort's with
    ``by_cohort=True``. Writes `varm[key_added]`, `varm[f"{key_added}_cohorts"]` and `uns[key_added]`.

    Parameters
    ----------
    data
        All cohorts in one object, as ``anndata.concat(tables, join="outer", label="cohort")`` makes it.
    groupby
        The `obs` column to test. A number must have the same unit in all cohorts.
    cohort
        The `obs` column that names each sample's study. The cohorts must be independent.
    reference, groups, covariates, subject, interaction, baseline, trend, pairwise
        As in :func:`sign_test`, within each cohort. Several contrasts also get an omnibus test, by Simes's rule.
    contrasts
        Chosen (group, reference) pairs.
    min_log2fc
        Refused, as are weights in `contrasts`.
    curve, published
        Refused: a curve has no one effect to pool, and the published tests have no such form.
    layer, scale, mod
        As in :func:`sign_test`.
    min_prevalence
        A feature that is seen in a smaller share of a cohort's samples adds nothing from that cohort.
    sign, frame, load, shift_sd, missing
        As in :func:`sign_test`, within each cohort.
    alpha, correction
        As in :func:`sign_test`, for the pooled p-values, and for each cohort's own.
    rng
        Not used, since nothing is random.
    n_jobs
        Threads; by default all cores. It does not change the result.
    key_added
        Where the results go.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> adata.obs["study"] = ["A", "B", "C"] * 24
    >>> ss.tl.meta_analysis(adata, "group", cohort="study", reference="ctrl", groups=["high"])
    >>> pooled = ss.get.results(adata, "meta_analysis")
    >>> each = ss.get.results(adata, "meta_analysis", by_cohort=True)
    """
    run(MetaAnalysis, **locals())
