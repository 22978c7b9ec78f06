"""Running the sign tests over a study's contrasts, once its frame is chosen."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from scsign._counts.blocks import map_features
from scsign._data.resolve import Study
from scsign._design.design import Design
from scsign._infer.result import CONSTANT, NOT_CONVERGED, Effects, adjust, collect_effects, scatter
from scsign._infer.scores import Ratios
from scsign._infer.variance.units import Units, units_of
from scsign._messages import warn
from scsign._methods.sign.default import DefaultTest
from scsign._methods.sign.frames import Frame
from scsign._methods.sign.joint import OmnibusTest
from scsign._methods.sign.published import PublishedTest
from scsign._methods.sign.shared_noise import factor_pool
from scsign._types import Flags, Ints

_WORTH_A_WARNING = 0.1  # share of the features that would have to reach the smallest p-value


@dataclass(frozen=True)
class Options:
    """The arguments of `sign_test` that shape the fit, under their own names."""

    published: bool
    sign: str
    estimator: str
    latent_factors: bool
    shift_sd: float | None
    n_bootstrap: int
    alpha: float
    correction: str
    rng: int


@dataclass(frozen=True)
class Contrast:
    """One level against the reference."""

    effects: Effects
    units: Units
    n_factors: int
    tally: Ints | None
    """With the stable frame: the features that are higher and lower at each landmark of the shift."""


def fit_contrasts(study: Study, frame: Frame, options: Options, n_jobs: int | None) -> list[Contrast]:
    """Test each level against the reference, on the samples of those two."""
    set_aside, contrasts = _set_aside(study, frame, options), []
    for level, (samples, design) in enumerate(study.design.contrasts(), start=1):
        tested = study.testable(level) & ~set_aside
        if not tested.any():
            raise ValueError("Every feature that is common enough is in the frame, so none is left to test.")
        units = units_of(design)
        test = _prepare(study, frame, level, samples, design, units, options)
        columns = map_features(test, study.table.take(samples=samples, features=tested), n_jobs=n_jobs)
        n_factors = test.noise.factors.shape[1] if isinstance(test, DefaultTest) else 0
        tally = columns.pop("tally").sum(axis=0) if "tally" in columns else None
        contrasts.append(Contrast(_effects(columns, tested, set_aside, options), units, n_factors, tally))
        _warn_if_too_small(design, units, options.alpha)
    return contrasts


def fit_omnibus(study: Study, frame: Frame, options: Options, n_jobs: int | None) -> dict[str, Any]:
    """The test over all levels, if there are several, of the features that any pair of them could test."""
    design = study.design
    if len(design.levels) < 3 or options.published:
        return {}
    tested = study.testable_in_any_pair() & ~_set_aside(study, frame, options)
    ratios = Ratios.plain(frame.level) if frame.method == "none" else Ratios.matched(frame.level, study.reads, design)
    test = OmnibusTest(design, ratios, frame.shifts, sign=options.sign)
    columns = map_features(test, study.table.take(features=tested), n_jobs=n_jobs)
    columns["qvalue"] = adjust(columns["pvalue"], options.correction)
    return {f"omnibus_{name}": scatter(values, tested) for name, values in columns.items()}


def _set_aside(study: Study, frame: Frame, options: Options) -> Flags:
    """A member of a small frame is much of its own denominator, so only the stable frame's are tested."""
    return frame.flags(study.adata.n_vars) & (options.published or frame.method != "stable")


def _prepare(
    study: Study, frame: Frame, level: int, samples: Flags, design: Design, units: Units, options: Options
) -> PublishedTest | DefaultTest:
    sign, estimator = options.sign, options.estimator
    if options.published:
        return PublishedTest.prepare(
            design,
            frame.level[samples],
            None if frame.method == "none" else study.library_size[samples],
            sign=sign,
            estimator=estimator,
            n_bootstrap=options.n_bootstrap,
            seed=options.rng,
        )
    reads, shift, pool = study.reads.take(samples), None, None
    if frame.stable:
        own = frame.stable[level - 1]
        ratios, shift = Ratios.matched(own.level, reads, design), own.shift
        if options.latent_factors:
            pool = factor_pool(study.table.take(samples=samples, features=own.pool.candidates), own.level)
    elif frame.method == "none":
        ratios = Ratios.plain(frame.level[samples])
    else:
        ratios = Ratios.matched(frame.level[samples], reads, design)
    fold_changes = frame.method != "none" or not study.may_be_logs
    return DefaultTest(design, units, ratios, shift, pool, sign=sign, estimator=estimator, fold_changes=fold_changes)


def _effects(columns: dict[str, Any], tested: Flags, set_aside: Flags, options: Options) -> Effects:
    constant = columns.pop("constant")
    failed = ~np.isfinite(columns["estimate"] + columns["se"] + columns["statistic"])
    if options.sign == "r":
        columns["prob_index"] = expit(columns["estimate"])
    untested = {NOT_CONVERGED: scatter(failed, tested), CONSTANT: scatter(constant, tested), "in the frame": set_aside}
    return collect_effects(tested, columns, correction=options.correction, alpha=options.alpha, untested=untested)


def _warn_if_too_small(design: Design, units: Units, alpha: float) -> None:
    needed = units.smallest_pvalue / alpha
    if needed <= _WORTH_A_WARNING:
        return
    outcome = "no feature can be" if needed >= 1 else f"{needed:.0%} of the features would have to reach it to be"
    subjects = "" if design.subjects is None else f" from {len(np.unique(units.owners))} subjects"
    warn(
        f"{design.levels[1]!r} against {design.levels[0]!r} ({design.sizes[1]} against {design.sizes[0]} samples"
        f"{subjects}) is too small for a rank test: the smallest valid p-value is {units.smallest_pvalue:.2g}, so "
        f"{outcome} significant. Read the estimates as a ranking, or use a model that shares information across "
        "features."
    )
