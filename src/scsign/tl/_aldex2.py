"""ALDEx2."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real

import numpy as np

from scsign._counts.log_counts import Thinning
from scsign._data.container import as_list, flag_features, name_keys
from scsign._data.resolve import WHOLE_COUNTS, check_decision, choose_correction, resolve, seed_of
from scsign._data.storage import store
from scsign._infer.compositions import Part, check_contrasts, check_enough_features, contrast_parts, whole_part
from scsign._infer.result import CONSTANT, collect_effects, scatter
from scsign._infer.shift.search import estimate_shifts
from scsign._messages import listing
from scsign._methods.aldex2.analysis import Analysis, Measures, measure_table, reorder
from scsign._methods.aldex2.denominators import PRIOR, iqlr_features, lvha_features
from scsign._methods.aldex2.instances import Sampler, drawing_order
from scsign._types import Container, Flags, Seed

_RULES = ("unchanged", "all", "iqlr", "lvha", "zero")


def aldex2(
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
    denominator: str | Sequence[str] | None = None,
    n_instances: int = 128,
    gamma: float = 0.0,
    legacy: bool = False,
    alpha: float = 0.05,
    correction: str | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    key_added: str = "aldex2",
) -> None:
    """Test log ratios over Dirichlet instances of the counts, and average the results (Fernandes et al. 2014).

    Each instance is a plausible set of proportions behind the reads. The null hypothesis is that a feature's mean
    log ratio to the geometric mean of the denominator features is the same in the groups.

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
        `obs` columns to adjust for.
    subject
        The `obs` column that names paired or repeated samples. If `published`, only complete pairs, without covariates.
    layer
        The layer that holds the counts, if not `X`.
    mod
        The modality of a MuData.
    min_prevalence
        Features seen in a smaller share of the compared samples are not tested, and are in no ratio.
    published
        Give the numbers of ALDEx2 1.35.0, up to Monte Carlo error and but for its bugs. By default, depths are matched
        in each instance, the denominator leaves out features that change, and the variance holds in small groups.
    denominator
        A list of features, or a rule: `"unchanged"` (the stable frame's members; the default), `"all"` (the
        clr; the default if `published`), `"iqlr"` (middling variance), `"lvha"` (low variance and high abundance) or
        `"zero"` (for each level, those seen in it).
    n_instances
        The number of Dirichlet instances.
    gamma
        How uncertain the difference in total abundance between groups is, as a standard deviation in natural logs.
        With 0.5, changes of less than about threefold are no longer called.
    legacy
        With `published`, follow ALDEx2 1.28: average two-sided p-values, and take paired effect sizes from the mean
        and standard deviation.
    alpha
        A feature is significant if its q-value is lower.
    correction
        `"benjamini-hochberg"`, `"benjamini-yekutieli"`, `"holm"` or `"bonferroni"`, applied in each instance. By
        default the first, or Holm if `published` with covariates or a numeric `groupby`.
    rng
        The seed. Draws are tied to the ids of samples and features, not to their order.
    n_jobs
        The number of threads; by default, all cores. It does not change the result.
    key_added
        The name under which results are stored.

    Notes
    -----
    Writes `varm[key_added]`, `uns[key_added]`, the denominator's flags in `var[f"{key_added}_frame"]` and, if it is
    missing, `obs["library_size"]`. In `get.results`, `estimate` is the log2 fold change, positive if higher in
    `group`, and `pvalue` and `qvalue` are averages over instances. ALDEx2's own columns are `rab_all`, `rab_group`,
    `rab_reference`, `diff_btw`, `diff_win`, `effect`, `effect_low`, `effect_high` and `overlap`, and, where two-group
    tests apply, `we_ep` and `we_ebh` (Welch) and `wi_ep` and `wi_ebh` (Wilcoxon). Three or more levels add
    `omnibus_statistic`, `omnibus_pvalue` and `omnibus_qvalue` (Kruskal-Wallis, or the linear model's test if there are
    covariates or subjects) and `omnibus_glm_*` (the linear model's).

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.aldex2(adata, "group", reference="ctrl", groups=["high"])
    >>> hits = ss.get.results(adata, "aldex2").query("significant")[["feature", "effect", "qvalue"]]
    """
    check_decision(alpha, choose_correction(correction, original=None), key_added)
    if denominator is None:
        denominator = "all" if published else "unchanged"
    denominator = denominator if isinstance(denominator, str) else as_list(denominator)
    _check_options(denominator, n_instances, gamma, published, legacy)
    seed = seed_of(rng)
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
    if not published or denominator == "unchanged":
        check_contrasts(study, least=2 if isinstance(denominator, list) else 3)
    shifts = estimate_shifts(study, n_jobs) if not published or denominator == "unchanged" else None
    run = partial(
        _run,
        denominator=denominator,
        n_instances=int(n_instances),
        gamma=gamma,
        seed=seed,
        published=published,
        legacy=legacy,
        n_jobs=n_jobs,
    )
    if published:  # the original filters once, and draws all levels together
        whole = run(whole_part(study, shifts, study.testable()))
        own = [(whole, index) for index in range(len(study.design.levels) - 1)]
    else:
        own = [(run(part), 0) for part in contrast_parts(study, shifts)]
        whole = run(whole_part(study, shifts, study.testable_in_any_pair())) if own[1:] else own[0][0]
    correction = choose_correction(correction, original="holm" if published and not whole.analysis.classical else None)

    contrasts = []
    for each, index in own:
        columns = each.analysis.pool(each.measures, index, each.tested[each.fitted], correction)
        untested = {CONSTANT: each.fitted & ~each.tested}
        contrasts.append(
            collect_effects(each.tested, columns, correction=correction, alpha=alpha, untested=untested, log_base=2)
        )
    omnibus = whole.analysis.pool_omnibus(whole.measures, whole.tested[whole.fitted], correction)
    store(
        study,
        key_added,
        contrasts,
        method="aldex2",
        params={
            "published": bool(published),
            "denominator": denominator,
            "n_instances": int(n_instances),
            "gamma": float(gamma),
            "legacy": bool(legacy),
            "alpha": alpha,
            "correction": correction,
            "rng": seed,
        },
        effect="log2 fold change",
        details={"log_base": 2.0},
        per_feature={name: scatter(values, whole.tested) for name, values in omnibus.items()},
        frame=whole.frame,
    )


@dataclass(frozen=True)
class _Run:
    """One set of instances. Flags are over all features."""

    analysis: Analysis
    measures: Measures
    fitted: Flags
    frame: Flags

    @property
    def tested(self) -> Flags:
        """A feature that is the whole denominator has a constant ratio."""
        return self.fitted & ~(self.frame & (self.frame.sum() == 1))


def _run(
    part: Part,
    *,
    denominator: str | list[str],
    n_instances: int,
    gamma: float,
    seed: int,
    published: bool,
    legacy: bool,
    n_jobs: int | None,
) -> _Run:
    study = part.study
    check_enough_features(part.features, f"min_prevalence={study.min_prevalence}", least=2)
    order = drawing_order(study.samples[part.samples].to_numpy(dtype=str), part.design)
    analysis = Analysis(reorder(part.design, order), n_instances, seed, published=published, legacy=legacy)
    if published and study.params["subject"] is not None and not analysis.classical:
        raise ValueError(
            f"The published ALDEx2 takes subject={study.params['subject']!r} only for groups in which every subject "
            "has exactly one sample each, and without covariates. Use published=False."
        )
    thinning = Thinning(np.ones(len(order)), 1) if published else part.thinning
    assert thinning is not None
    sampler = Sampler(order, thinning.keep[order], n_instances, seed, thinning.floor)
    sets = np.atleast_2d(_denominator_sets(part, denominator, legacy, n_jobs))
    keys = name_keys(study.adata.var_names[part.features])
    measures = measure_table(part.table, keys, sampler, analysis, sets, gamma, n_jobs)
    return _Run(analysis, measures, part.features, scatter(np.logical_or.reduce(sets), part.features))


def _check_options(denominator: str | list[str], n_instances: int, gamma: float, published: bool, legacy: bool) -> None:
    if isinstance(denominator, str) and denominator not in _RULES:
        raise ValueError(f"denominator={denominator!r} is not known. Choose from {listing(_RULES)}, or list features.")
    if not isinstance(n_instances, Integral) or n_instances < 2:
        raise ValueError(f"n_instances must be a whole number of at least 2, not {n_instances!r}.")
    if not isinstance(gamma, Real) or not 0 <= gamma < np.inf:
        raise ValueError(f"gamma is a standard deviation, 0 or more, not {gamma!r}.")
    if legacy and not published:
        raise ValueError("legacy=True chooses between releases of the original, so it needs published=True.")


def _denominator_sets(part: Part, rule: str | list[str], legacy: bool, n_jobs: int | None) -> Flags:
    """Flags over the fitted features: one set, or for the rule "zero" one for each level."""
    study, fitted, table, design = part.study, part.features, part.table, part.design
    names = study.adata.var_names
    if rule == "unchanged":
        members = np.isin(np.flatnonzero(fitted), part.unchanged)
        return members if members.sum() > 1 else fitted[fitted]
    if rule == "all":
        return fitted[fitted]
    if rule == "iqlr":
        has_zero = (part.seen[:, fitted].sum(axis=0) < design.n_samples).any()
        return iqlr_features(table, design.codes, prior=PRIOR if has_zero or legacy else 0.0, n_jobs=n_jobs)
    if rule == "lvha":
        return lvha_features(table, design.codes, n_jobs=n_jobs)
    if rule == "zero":
        sets = part.seen[:, fitted] > 0
        if design.values is not None or not sets.any(axis=1).all():
            raise ValueError("denominator='zero' needs groups that each hold some tested feature. Choose another.")
        return sets
    chosen = flag_features(rule, names, "denominator")
    if (rare := chosen & ~fitted).any():
        raise ValueError(
            f"denominator: {listing(names[rare])} absent, or rarer than min_prevalence={study.min_prevalence}, in the "
            "compared samples. Choose common features."
        )
    return chosen[fitted]
