"""The sign and rank tests."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from math import inf
from numbers import Integral, Real
from typing import Any

from scsign._counts.blocks import serial_blas
from scsign._data.container import as_list, modality, sample_column
from scsign._data.resolve import ABUNDANCES, ANY_VALUES, check_decision, choose_correction, resolve, seed_of
from scsign._data.storage import store
from scsign._design.columns import is_missing
from scsign._infer.shift.posterior import DEFAULT_SD
from scsign._messages import check_choice
from scsign._methods.sign.fit import Options, fit_contrasts, fit_omnibus
from scsign._methods.sign.frames import check_frame_coverage, choose_frame, frame_request, measured_load
from scsign._methods.sign.shift_report import report_shifts
from scsign._types import Container, Seed


def sign_test(
    data: Container,
    groupby: str,
    *,
    reference: str | float | None = None,
    groups: Sequence[str | float] | None = None,
    covariates: Sequence[str] = (),
    subject: str | None = None,
    layer: str | None = None,
    mod: str | None = None,
    min_prevalence: float = 0.05,
    published: bool = False,
    sign: str = "r",
    estimator: str = "conditional",
    frame: str | Sequence[str] | None = None,
    load: str | None = None,
    shift_sd: float | None = None,
    latent_factors: bool | None = None,
    n_bootstrap: int = 0,
    alpha: float = 0.05,
    correction: str | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    key_added: str = "sign_test",
) -> None:
    """Test each feature's ratio to a reference frame, by its ranks or signs (Kodalci and Thas 2023).

    The null hypothesis is that the ratio is as likely to be higher in a `group` sample as in a `reference` sample,
    given the covariates. The estimate is a log odds, positive if the feature is higher in `group`, or per unit of a
    continuous exposure. `log2fc` is the change that, if undone, would leave no difference, and its interval holds the
    changes that the test does not reject. No pseudocount is needed. Counts, fractional counts and proportions are
    accepted.

    Counts cannot say for sure how the unchanged features moved against the library total. The default frame averages
    over that shift, stores its posterior in `uns[key_added]["shift"]`, and warns if the counts allow two readings.

    Writes `varm[key_added]`, `uns[key_added]`, `var[f"{key_added}_frame"]`, `obs[f"{key_added}_frame_level"]` and,
    if it is missing, `obs["library_size"]`. Read the results with :func:`scsign.get.results`.

    Parameters
    ----------
    data
        Samples in `obs`, features in `var`.
    groupby
        The `obs` column to test. Numbers with more than two values are a continuous exposure, unless `reference`
        or `groups` is given. ``"a:b"`` combines the levels of two columns.
    reference
        The baseline level. It must be given if there are more than two; of two, the first is the default.
    groups
        The levels to compare with it, each on its own; by default all. Samples of other levels take no part.
        Two or more also get an omnibus test, except as published.
    covariates
        `obs` columns to adjust for. ``"a * b"`` adds an interaction. In a MuData they may be in the shared `obs`,
        or be another modality's column or feature: ``"metabolites:butyrate"``.
    subject
        The `obs` column that names paired or repeated samples. The tested column may vary within subjects or not.
    layer
        The layer that holds the counts, if not `X`.
    mod
        The modality of a MuData.
    min_prevalence
        Features seen in a smaller share of a contrast's samples keep their row but are not tested.
    published
        Give the numbers of the paper, whose Wald tests do not hold the false discovery rate in small groups or at
        unequal depth. The default matches depth between the groups and uses a score test.
    sign
        ``"r"`` compares ranks in a probabilistic index model; ``"s"`` compares each sample with the feature's median
        in a logistic regression, and has less power.
    estimator
        ``"conditional"`` compares samples with equal covariates; ``"ri"`` (regression imputation) averages that
        comparison over the study's covariates; ``"marginal"`` adjusts for nothing.
    frame
        What each feature is divided by: a list of features, such as spike-ins; ``"stable"``, chosen from the data;
        ``"rionorm2"``, the paper's choice; ``"total"``, the library size; or ``"none"``, for values that are not
        compositional. By default `var["reference_frame"]` if it exists, else ``"stable"``, or ``"rionorm2"`` as
        published. Only members of the stable frame are themselves tested.
    load
        An `obs` column with each sample's measured total load, to test absolute abundance in place of a frame.
    shift_sd
        How far, in natural logs, the unchanged features may plausibly have shifted against the library total: the
        standard deviation of the stable frame's prior, by default 0.35. Raise it if a few features may have taken over
        the library, and lower it if the total load is known to be much the same. For a continuous exposure it is per
        two standard deviations.
    latent_factors
        True removes the variation that the stable frame's candidates share, as long as it is balanced between the
        groups. That gains power when features change one by one, but loses hits in real communities, so by default it
        is not done. It needs the stable frame and the conditional or ``"ri"`` estimator.
    n_bootstrap
        Take the variance of the published S-sign ``"ri"`` estimator from this many bootstrap samples, in place of
        its influence curve.
    alpha
        The level at which a q-value is significant.
    correction
        ``"benjamini-hochberg"`` (the default), ``"benjamini-yekutieli"``, ``"holm"`` or ``"bonferroni"``, over the
        tested features of each contrast.
    rng
        Seeds the bootstrap. Nothing else is random.
    n_jobs
        Threads; by default all cores. It does not change the result.
    key_added
        Where the results go.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.sign_test(adata, "group", reference="ctrl", groups=["high"], covariates=["age", "sex"])
    >>> table = ss.get.results(adata)
    """
    correction = choose_correction(correction)
    check_decision(alpha, correction, key_added)
    _check_options(sign, estimator, published, as_list(covariates), subject, n_bootstrap)
    if load is not None and frame is not None and as_list(frame) != ["total"]:
        raise ValueError("load= scales each feature's share of the library, so it takes no frame. Drop frame=.")
    adata = modality(data, mod)
    request = frame_request(adata, "total" if load is not None else frame, published=published)
    _check_stable_options(request == "stable", published, estimator, shift_sd, latent_factors)
    prior_sd = float(shift_sd or DEFAULT_SD)
    options = Options(
        published=bool(published),
        sign=sign,
        estimator=estimator,
        latent_factors=bool(latent_factors),
        shift_sd=prior_sd if request == "stable" else None,
        n_bootstrap=int(n_bootstrap),
        alpha=float(alpha),
        correction=correction,
        rng=seed_of(rng),
    )
    loads = None if load is None else sample_column(data, mod, load, "load")
    exclude = {} if loads is None else {f"missing {load}": is_missing(loads)}
    resolve_without = partial(
        resolve,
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
        accepts=ANY_VALUES if request == "none" else ABUNDANCES,
    )
    study = resolve_without(exclude=exclude)
    if study.design.values is not None and (published or estimator == "ri"):
        raise ValueError(
            f"{groupby!r} is continuous, but {'published=True' if published else 'estimator=' + repr(estimator)} "
            "compares groups. Use the default, or name a level with reference=."
        )

    with serial_blas():
        chosen = choose_frame(study, request, published=published, shift_sd=prior_sd, n_jobs=n_jobs)
        if not (usable := chosen.level > 0).all():  # such a sample has no ratio
            check_frame_coverage(study.design, usable, published=published)
            exclude["frame level is zero"] = adata.obs_names.isin(study.samples[~usable])
            study, chosen = resolve_without(exclude=exclude), replace(chosen, level=chosen.level[usable])
        if loads is not None:
            chosen = replace(chosen, level=chosen.level / measured_load(loads.iloc[study.table.rows]))
        contrasts = fit_contrasts(study, chosen, options, n_jobs)
        omnibus = fit_omnibus(study, chosen, options, n_jobs)

    details: dict[str, Any] = {
        "frame": {"method": chosen.method, "candidates": list(adata.var_names[chosen.candidates])},
        "units": [contrast.units.kind for contrast in contrasts],
        "smallest_pvalue": [contrast.units.smallest_pvalue for contrast in contrasts],
        "n_factors": [contrast.n_factors for contrast in contrasts],
    }
    if chosen.stable:
        tallies = [contrast.tally for contrast in contrasts if contrast.tally is not None]
        details["shift"] = report_shifts(study, [own.shift for own in chosen.stable], tallies, prior_sd)
    store(
        study,
        key_added,
        [contrast.effects for contrast in contrasts],
        method="sign_test",
        params={**asdict(options), "frame": request, "load": load},
        effect="log odds",
        details=details,
        per_feature=omnibus,
        per_sample=None if request == "none" else {"frame_level": chosen.level},
        frame=chosen.flags(adata.n_vars),
    )


def _check_stable_options(
    stable: bool, published: bool, estimator: str, shift_sd: float | None, latent_factors: bool | None
) -> None:
    if shift_sd is not None and not stable:
        raise ValueError("shift_sd applies only with frame='stable'. Any other frame, or a load, fixes the shift.")
    if shift_sd is not None and not (isinstance(shift_sd, Real) and 0 < shift_sd < inf):
        raise ValueError(f"shift_sd must be a positive number, not {shift_sd!r}. For no shift, use frame='total'.")
    if latent_factors and (not stable or published or estimator == "marginal"):
        raise ValueError(
            "latent_factors applies only with frame='stable' and the conditional or 'ri' estimator, and not with "
            "published=True. Leave it out."
        )


def _check_options(
    sign: str, estimator: str, published: bool, covariates: list[str], subject: str | None, n_bootstrap: int
) -> None:
    check_choice("sign", sign, ("r", "s"))
    check_choice("estimator", estimator, ("conditional", "marginal", "ri"))
    if estimator == "marginal" and covariates:
        raise ValueError("estimator='marginal' cannot adjust for covariates. For a marginal effect, use 'ri'.")
    if published and subject is not None:
        raise ValueError("The published tests assume independent samples, so subject= needs published=False.")
    if not isinstance(n_bootstrap, Integral) or n_bootstrap < 0 or n_bootstrap == 1:
        raise ValueError(f"n_bootstrap must be 0 or a whole number of at least 2, not {n_bootstrap!r}.")
    if n_bootstrap and not (published and sign == "s" and estimator == "ri"):
        raise ValueError("n_bootstrap applies only with published=True, sign='s' and estimator='ri'.")
