"""ANCOM-BC."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from numbers import Real
from typing import Any

import numpy as np

from scsign._data.resolve import WHOLE_COUNTS, Study, check_decision, choose_correction, resolve, seed_of
from scsign._data.storage import store
from scsign._infer.compositions import Part, check_contrasts, check_enough_features, contrast_parts, whole_part
from scsign._infer.corrections import adjust_rows
from scsign._infer.result import collect_effects, scatter
from scsign._infer.shift.search import estimate_shifts
from scsign._messages import check_choice, warn
from scsign._methods.ancombc.model import (
    STRUCTURAL_ZERO_RULES,
    AncombcFit,
    corrected_abundances,
    fit_ancombc,
    flag_structural_zeros,
)
from scsign._types import Container, Flags, Floats, Seed

_PUBLISHED_ZERO_CUT = 0.9
_FEW_FEATURES, _FEW_SAMPLES = 10, 5


def ancombc(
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
    conserve: bool | None = None,
    structural_zeros: str | None = None,
    zero_cut: float | None = None,
    write_layer: bool = False,
    alpha: float = 0.05,
    correction: str | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    key_added: str = "ancombc",
) -> None:
    """Test log fold changes after removing the bias of unequal sampling fractions (Lin and Peddada 2020).

    Each feature's ln(count + 1) is regressed on the design. The shift that most features share is taken to be bias
    and is subtracted. The null hypothesis is that a feature moves as those do.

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
        The `obs` column that names paired or repeated samples. Not with `published`.
    layer
        The layer that holds the counts, if not `X`.
    mod
        The modality of a MuData.
    min_prevalence
        Features seen in a smaller share of the compared samples are not tested, and are in no ratio.
    published
        Give the numbers of ANCOMBC 1.2.2, but for its bugs. By default, depths are matched, and a t-test with a
        variance that holds in small groups replaces the normal test.
    conserve
        Add the standard error of the bias to each feature's. By default it is added, unless `published`.
    structural_zeros
        When a feature is flagged as missing from a level: `"absent"` (never seen; also the rule for None) or
        `"lower_bound"` (the 95% interval of its prevalence reaches 0). Flagged features are tested like any other,
        unless a rule is named and `published` is set: then a flag on one side only gives p = 0, as in the original.
    zero_cut
        Leave out features with at least this share of zeros. By default none, or 0.9 if `published`.
    write_layer
        Also write the bias-corrected log abundances, which are dense, to `layers[key_added]`.
    alpha
        A feature is significant if its q-value is lower.
    correction
        `"benjamini-hochberg"`, `"benjamini-yekutieli"`, `"holm"` or `"bonferroni"`. By default the first, or Holm if
        `published`.
    rng
        Taken as by every test. ANCOM-BC draws no random numbers.
    n_jobs
        The number of threads; by default, all cores. It does not change the result.
    key_added
        The name under which results are stored.

    Notes
    -----
    Writes `varm[key_added]`, `uns[key_added]`, `obs[f"{key_added}_sampling_fraction"]` (a natural log, up to a
    constant) and, if it is missing, `obs["library_size"]`. In `get.results`, `estimate` is the natural log fold
    change, positive if higher in `group`. Further columns are `estimate_uncorrected`, `structural_zero_group` and
    `structural_zero_reference`. Three or more levels add a Wald test (`omnibus_statistic`, `omnibus_pvalue`,
    `omnibus_qvalue`) and one of Williams' type (`omnibus_williams_*`). `uns[key_added]["bias"]` describes the bias.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.ancombc(adata, "group", reference="ctrl", covariates=["age", "sex"])
    >>> hits = ss.get.results(adata, "ancombc").query("significant")
    """
    correction = choose_correction(correction, original="holm" if published else None)
    check_decision(alpha, correction, key_added)
    _check_options(published, subject, structural_zeros, zero_cut)
    params: dict[str, Any] = {
        "published": bool(published),
        "conserve": not published if conserve is None else bool(conserve),
        "structural_zeros": structural_zeros,
        "zero_cut": (_PUBLISHED_ZERO_CUT if published else 1.0) if zero_cut is None else float(zero_cut),
        "write_layer": bool(write_layer),
        "alpha": alpha,
        "correction": correction,
        "rng": seed_of(rng),
    }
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
    design = study.design
    if structural_zeros is not None and design.values is not None:
        raise ValueError(f"structural_zeros needs groups, and {groupby!r} is a number. Leave it out.")
    if published and design.sizes.min() < _FEW_SAMPLES:
        warn(f"The published variance is far too small for a group of {design.sizes.min()}. Use published=False.")

    def fit(part: Part) -> tuple[Flags, AncombcFit]:
        n = part.design.n_samples
        part = replace(part, features=part.features & ((n - part.seen.sum(axis=0)) / n < params["zero_cut"]))
        filters = f"min_prevalence={min_prevalence} and zero_cut={params['zero_cut']}"
        check_enough_features(part.features, filters, least=2 if published else 3)
        if (count := part.features.sum()) < _FEW_FEATURES:
            warn(f"The bias is estimated from only {count} features, and is unreliable below {_FEW_FEATURES}.")
        return part.features, fit_ancombc(
            part.table, part.thinning, part.design, doubts=part.doubts, conserve=params["conserve"], n_jobs=n_jobs
        )

    if published:  # the original filters once, and fits all levels in one model
        fitted, whole = fit(whole_part(study, None, study.testable()))
        own = [(fitted, columns, bias) for columns, bias in zip(whole.contrasts, whole.biases, strict=True)]
    else:
        check_contrasts(study, least=3)
        shifts = estimate_shifts(study, n_jobs)
        fits = [fit(part) for part in contrast_parts(study, shifts)]
        own = [(tested, each.contrasts[0], each.biases[0]) for tested, each in fits]
        fitted, whole = fit(whole_part(study, shifts, study.testable_in_any_pair())) if fits[1:] else fits[0]
    missing = flag_structural_zeros(study.seen, design.sizes, structural_zeros or "absent")
    declared = missing & (published and structural_zeros is not None)

    contrasts = []
    for level, (tested, estimates, _) in enumerate(own, start=1):
        columns: dict[str, Any] = dict(estimates)
        columns |= _decide(columns["pvalue"], (declared[level] != declared[0])[tested], correction)
        columns |= {"structural_zero_group": missing[level, tested], "structural_zero_reference": missing[0, tested]}
        contrasts.append(collect_effects(tested, columns, correction=correction, alpha=alpha, log_base=np.e))
    omnibus: dict[str, Floats] = {}
    for prefix, (statistic, pvalue) in whole.omnibus.items():
        columns = {"statistic": statistic} | _decide(pvalue, (declared != declared[0]).any(axis=0)[fitted], correction)
        omnibus |= {f"{prefix}_{name}": scatter(values, fitted) for name, values in columns.items()}

    biases = [asdict(bias) for *_, bias in own]
    store(
        study,
        key_added,
        contrasts,
        method="ancombc",
        params=params,
        effect="natural log fold change",
        details={"log_base": np.e, "bias": {name: [bias[name] for bias in biases] for name in biases[0]}},
        per_feature=omnibus,
        per_sample={"sampling_fraction": whole.sampling_fractions},
        layer=_corrected_layer(study, whole, n_jobs) if write_layer else None,
    )


def _check_options(published: bool, subject: str | None, structural_zeros: str | None, zero_cut: float | None) -> None:
    if published and subject is not None:
        raise ValueError("The published ANCOM-BC treats samples as independent. For subject=, use published=False.")
    if structural_zeros is not None:
        check_choice("structural_zeros", structural_zeros, STRUCTURAL_ZERO_RULES)
    if zero_cut is not None and not (isinstance(zero_cut, Real) and 0 < zero_cut <= 1):
        raise ValueError(f"zero_cut is a share of samples, above 0 and at most 1, not {zero_cut!r}.")


def _decide(pvalues: Floats, declared: Flags, correction: str) -> dict[str, Floats]:
    """Features that are declared different get their zeros after the correction, as in the original."""
    qvalues = adjust_rows(pvalues, correction)
    return {"pvalue": np.where(declared, 0.0, pvalues), "qvalue": np.where(declared, 0.0, qvalues)}


def _corrected_layer(study: Study, fit: AncombcFit, n_jobs: int | None) -> Floats:
    values = np.full(study.adata.shape, np.nan)
    values[study.table.rows] = corrected_abundances(study.table, fit, n_jobs=n_jobs)
    return values
