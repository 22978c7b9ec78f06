"""Running the sign tests over a study: the frame, each contrast, and all levels at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csc_array
from scipy.special import expit

from scsign._counts.alignment import Alignment
from scsign._counts.blocks import map_features
from scsign._counts.gaps import ranked_lowest
from scsign._counts.scales import ABUNDANCES, COUNTS, LOGGED
from scsign._counts.table import Table
from scsign._design.columns import numbers
from scsign._infer.corrections import adjust
from scsign._infer.frames import Frame, with_frame
from scsign._infer.pieces import fit_pieces
from scsign._infer.result import CONSTANT, NOT_CONVERGED, Effects, Result, collect_effects, scatter
from scsign._infer.scores import Ratios
from scsign._infer.shift.stable_frame import StableFrame
from scsign._infer.study import Comparison, Study
from scsign._methods.sign import SignTest
from scsign._methods.sign.default import DefaultTest
from scsign._methods.sign.joint import CurveTest, JointTest
from scsign._methods.sign.published import PublishedTest
from scsign._methods.sign.shared_noise import factor_pool
from scsign._types import Flags, Ints


@dataclass(frozen=True)
class _Fit:
    effects: Effects
    n_factors: int
    tally: Ints | None
    """With the stable frame: the features that are higher and lower at each landmark of the shift."""


def fit(options: SignTest, study: Study) -> Result:
    """Test each contrast, and then all levels at once."""
    study, frame = with_frame(study, options.frame, published=options.published, shift_sd=options.shift_sd)
    members = frame.flags(len(study.counts.features))
    fits = [
        _fit_contrast(study, contrast, frame, frame.stable[index] if frame.stable else None, options)
        for index, contrast in enumerate(study.contrasts)
    ]
    details, warnings = frame.record(study, [each.tally for each in fits if each.tally is not None], options.shift_sd)
    details |= {
        "units": [contrast.units.kind for contrast in study.contrasts],
        "smallest_pvalue": [contrast.units.smallest_pvalue for contrast in study.contrasts],
        "n_factors": [each.n_factors for each in fits],
    }
    if frame.method == "none" and study.question.crossed and _has_sampled_zeros(study):
        warnings.append(
            "Without a frame, an interaction takes zeros for values under a detection limit. If they come from "
            "counting reads, main effects can pass for an interaction, so test the raw counts with a frame."
        )
    return Result(
        study,
        [each.effects for each in fits],
        details,
        per_feature=_omnibus(study, frame, options) if study.plan.joint and not options.published else {},
        per_sample={} if frame.method == "none" else {"frame_level": frame.level},
        frame=members,
        warnings=warnings,
    )


def _fit_contrast(study: Study, contrast: Comparison, frame: Frame, own: StableFrame | None, options: SignTest) -> _Fit:
    tested, untested = frame.testable(contrast, published=options.published)
    design, n_factors = contrast.design, [0]

    def fit_piece(piece: Comparison, table: Table) -> dict[str, Any]:
        test: CurveTest | PublishedTest | DefaultTest
        if design.n_tested > 1:
            values, ratios = numbers(study.columns.exposure)[piece.hypothesis.samples], _ratios(piece, frame, None)
            test = CurveTest(piece.design, piece.units, ratios, frame.shifts, values, sign=options.sign)
        else:
            test = _prepare(piece, frame, own, options)
        n_factors.append(test.noise.factors.shape[1] if isinstance(test, DefaultTest) else 0)
        return _apply(test, table, study)

    found = fit_pieces(fit_piece, study, contrast, tested)
    tally = found.columns.pop("tally").sum(axis=0) if "tally" in found.columns else None
    indexed = options.sign == "r" and design.n_tested == 1 and not design.n_aligned
    effects = effects_of(found.columns, found.features, untested | found.untested, indexed=indexed)
    return _Fit(effects, max(n_factors), tally)


def effects_of(columns: dict[str, Any], tested: Flags, untested: dict[str, Flags], *, indexed: bool) -> Effects:
    """From the columns that a test gave. If `indexed`, the estimate is that of a probabilistic index."""
    constant = columns.pop("constant")
    failed = ~np.isfinite(columns["estimate"] + columns.get("se", 0) + columns["statistic"])
    if indexed:
        columns["prob_index"] = expit(columns["estimate"])
    lost = {NOT_CONVERGED: scatter(failed, tested), CONSTANT: scatter(constant, tested)}
    return collect_effects(tested, columns, untested=untested | lost)


def _omnibus(study: Study, frame: Frame, options: SignTest) -> dict[str, Any]:
    """The test over all levels, of the features that any pair of them could test."""

    def fit_piece(piece: Comparison, table: Table) -> dict[str, Any]:
        test = JointTest(piece.design, piece.units, _ratios(piece, frame, None), frame.shifts, sign=options.sign)
        return _apply(test, table, study)

    set_aside = frame.set_aside(len(study.counts.features), published=False)
    found = fit_pieces(fit_piece, study, study.whole, study.whole.testable_in_any_pair() & ~set_aside)
    columns = found.columns | {"qvalue": adjust(found.columns["pvalue"], options.correction)}
    return {f"omnibus_{name}": scatter(values, found.features) for name, values in columns.items()}


def _apply(test: Callable[[csc_array], dict[str, Any]], table: Table, study: Study) -> dict[str, Any]:
    if study.counts.gapped is not None and not study.omits_gaps:
        table = table.mapped(partial(ranked_lowest, logged=study.counts.scale not in ABUNDANCES))
    return map_features(test, table, n_jobs=study.n_jobs)


def _prepare(
    contrast: Comparison, frame: Frame, own: StableFrame | None, options: SignTest
) -> PublishedTest | DefaultTest:
    counts, sign, estimator = contrast.counts, options.sign, options.estimator
    if options.published:
        return PublishedTest.prepare(
            contrast.design,
            frame.level[contrast.hypothesis.samples],
            None if frame.method == "none" else counts.library_size,
            sign=sign,
            estimator=estimator,
            n_bootstrap=options.n_bootstrap,
            seed=options.rng,
        )
    pool = None
    if own is not None and options.latent_factors:
        pool = factor_pool(counts.table.take(features=own.pool.candidates), own.level)
    return DefaultTest(
        contrast.design,
        contrast.units,
        _ratios(contrast, frame, own),
        None if own is None else own.shift,
        pool,
        sign=sign,
        estimator=estimator,
        fold_changes=sign != "presence" and (frame.method != "none" or not counts.may_be_logs),
    )


def _ratios(comparison: Comparison, frame: Frame, own: StableFrame | None) -> Ratios:
    level = frame.level[comparison.hypothesis.samples] if own is None else own.level
    if frame.method == "none":
        return Ratios.plain(level, Alignment.of(comparison.design), logged=comparison.counts.scale not in ABUNDANCES)
    return Ratios.matched(level, comparison.counts.reads, comparison.design)


def _has_sampled_zeros(study: Study) -> bool:
    """Whether the table looks like counts, or like their logs plus one."""
    seen = study.whole.tally.seen.sum(axis=0)
    return study.counts.scale in (COUNTS, LOGGED) and bool(((seen > 0) & (seen < len(study.counts.samples))).any())
