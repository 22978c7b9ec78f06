"""ANCOM."""

from collections.abc import Sequence
from functools import partial
from numbers import Real

import numpy as np

from scsign._counts.blocks import map_features
from scsign._data.container import as_list
from scsign._data.resolve import WHOLE_COUNTS, check_decision, choose_correction, resolve, seed_of
from scsign._data.storage import store
from scsign._infer.compositions import Part, check_contrasts, check_enough_features, contrast_parts, whole_part
from scsign._infer.result import collect_effects, scatter
from scsign._infer.shift.search import estimate_shifts
from scsign._messages import warn
from scsign._methods.ancom.ratios import AncomFit, fit_ancom, percentiles
from scsign._types import Container, Seed


def ancom(
    data: Container,
    groupby: str,
    *,
    reference: object = None,
    groups: Sequence[object] | None = None,
    covariates: Sequence[str] = (),
    subject: str | None = None,
    layer: str | None = None,
    mod: str | None = None,
    min_prevalence: float = 0.05,
    published: bool = False,
    cutoff: float | None = None,
    alpha: float = 0.05,
    correction: str | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    key_added: str = "ancom",
) -> None:
    """Call the features whose ratio to most other features differs between groups (Mandal et al. 2015).

    The log ratio of every pair of features is tested, with 1 added to each count. A feature's W is the number of its
    ratios that differ, and it is significant if W reaches a cutoff. There is no p-value.

    Parameters
    ----------
    data
        Whole counts, with samples in `obs` and features in `var`.
    groupby
        The `obs` column to test: levels, or a number.
    reference
        The baseline level. It is needed if there are more than two.
    groups
        The levels to compare with it; by default all others. Samples of other levels take no part.
    covariates
        `obs` columns to adjust for. Not with `published`.
    subject
        The `obs` column that names paired or repeated samples. Not with `published`.
    layer
        The layer that holds the counts, if not `X`.
    mod
        The modality of a MuData.
    min_prevalence
        Features seen in a smaller share of the compared samples are not tested, and are in no ratio.
    published
        Give the numbers of scikit-bio and QIIME 2: ANOVA on the counts as they are, a correction within each
        feature's ratios, and a cutoff that follows the largest W. By default, depths are matched, the test allows
        unequal spread, and the correction is for the number of features.
    cutoff
        The share of the other features that W must reach. By default 0.7, or the adaptive rule if `published`.
    alpha
        The level of the corrected tests.
    correction
        `"benjamini-hochberg"`, `"benjamini-yekutieli"`, `"holm"` or `"bonferroni"`. By default the first, or Holm if
        `published`.
    rng
        Taken as by every test. ANCOM draws no random numbers.
    n_jobs
        The number of threads; by default, all cores. It does not change the result.
    key_added
        The name under which results are stored.

    Notes
    -----
    Writes `varm[key_added]`, `uns[key_added]` and, if it is missing, `obs["library_size"]`. In `get.results`,
    `statistic` is W, and `estimate` is the difference in mean clr, in natural logs, positive if higher in `group`.
    `p0_group` to `p100_reference` are percentiles of count + 1. `uns[key_added]["cutoff"]` has each contrast's cutoff
    on W. Three or more levels add `omnibus_statistic` (W over all levels), `omnibus_significant` and `omnibus_clr_f`.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.ancom(adata, "group", reference="ctrl", groups=["high"])
    >>> hits = ss.get.results(adata, "ancom").query("significant")
    """
    correction = choose_correction(correction, original="holm" if published else None)
    check_decision(alpha, correction, key_added)
    if cutoff is not None and not (isinstance(cutoff, Real) and 0 < cutoff <= 1):
        raise ValueError(f"cutoff is a share of the other features, above 0 and at most 1, not {cutoff!r}.")
    if published and (as_list(covariates) or subject is not None):
        raise ValueError("The published ANCOM takes neither covariates nor subject. Use published=False.")
    params = {"published": bool(published), "cutoff": cutoff, "alpha": alpha, "correction": correction}
    params["rng"] = seed_of(rng)
    study = resolve(
        data,
        groupby,
        reference=reference,
        groups=groups,
        covariates=covariates,
        subject=subject,
        layer=layer,
        mod=mod,
        min_prevalence=min_prevalence,
        published=published,
        n_jobs=n_jobs,
        accepts=WHOLE_COUNTS,
    )
    if published and study.design.values is not None:
        raise ValueError(f"The published ANCOM compares groups, and {groupby!r} is a number. Use published=False.")

    check_contrasts(study, least=2 if published else 3)
    shifts = None if published else estimate_shifts(study, n_jobs)

    def fit(part: Part) -> AncomFit:
        found = fit_ancom(
            part.table,
            part.thinning,
            part.design,
            published=published,
            share=cutoff,
            alpha=alpha,
            correction=correction,
            n_jobs=n_jobs,
        )
        if found.cutoff <= 0:
            warn("The published rule puts the cutoff on W at or below 0, so it calls every feature. Set cutoff=0.7.")
        return found

    contrasts, cutoffs = [], []
    for part in contrast_parts(study, shifts):
        found = fit(part)
        columns = found.clr | {"statistic": found.w, "significant": found.w >= found.cutoff}
        columns |= map_features(partial(percentiles, codes=part.design.codes), part.table, n_jobs=n_jobs)
        contrasts.append(collect_effects(part.features, columns, correction=correction, alpha=alpha, log_base=np.e))
        cutoffs.append(float(found.cutoff))

    details, omnibus = {"log_base": np.e, "cutoff": cutoffs}, {}
    if len(contrasts) > 1:
        tested = study.testable()
        check_enough_features(tested, f"min_prevalence={min_prevalence}", least=2)
        found = fit(whole_part(study, shifts, tested))
        missing = np.full(len(found.w), np.nan)
        columns = {"statistic": found.w, "pvalue": missing, "qvalue": missing}
        columns |= {"significant": found.w >= found.cutoff, "clr_f": found.clr_f}
        omnibus = {f"omnibus_{name}": scatter(values, tested) for name, values in columns.items()}
        details["omnibus_cutoff"] = float(found.cutoff)
    effect = "natural log fold change"
    store(
        study, key_added, contrasts, method="ancom", params=params, effect=effect, details=details, per_feature=omnibus
    )
