"""The stable frames of all of a study's contrasts and, for a test of all levels, the shifts between those."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from scsign._design.design import level_effects
from scsign._design.linear import residualize
from scsign._infer.shift import DEFAULT_SD
from scsign._infer.shift.bulk import Shift
from scsign._infer.shift.loading import loading_frame, unshifted_loading
from scsign._infer.shift.stable_frame import Frame, candidate_weights, log_changes, stable_frame, within_groups
from scsign._infer.study import Study
from scsign._infer.variance.regression import nuisance_basis
from scsign._infer.variance.slopes import direction_models, shown_directions
from scsign._messages import NotEstimableError
from scsign._types import Floats, Ints


@dataclass(frozen=True)
class StableFrames:
    """A contrast's frame comes from its own samples, so no result depends on the reference or on a third level."""

    contrasts: list[Frame]
    pairs: dict[tuple[int, int], Shift]
    """By the lower and the higher code of each pair of levels."""
    members: Ints
    """The third of the candidates that agree with the most shifts, and any that tie with them."""
    candidates: Ints

    @classmethod
    def of(cls, study: Study, shift_sd: float = DEFAULT_SD) -> "StableFrames":
        frame_of = loading_frame if study.counts.of_intensities else stable_frame
        contrasts = [frame_of(contrast, shift_sd) for contrast in study.contrasts]
        frames = list(contrasts)
        pairs = {own.pair: frame.shifts[0] for own, frame in zip(study.plan.contrasts, frames, strict=True) if own.pair}
        if study.tested_jointly:
            for pair in (pair for pair in study.links if pair not in pairs):
                pairs[pair] = Shift.normal(0, shift_sd)
                with suppress(NotEstimableError):  # two levels that nobody asked to compare may be too small
                    frames.append(stable_frame(study.compare(study.plan.pair(*pair)), shift_sd))
                    pairs[pair] = frames[-1].shifts[0]
            pairs = _all_pairs({pair: pairs[pair] for pair in study.links}, len(study.whole.design.levels))
        candidates = np.unique(np.concatenate([frame.candidates for frame in frames]))
        votes = np.bincount(np.concatenate([frame.members for frame in frames]), minlength=candidates.max() + 1)
        members = np.flatnonzero(votes >= max(1, np.quantile(votes[candidates], 2 / 3, method="lower")))
        return cls(contrasts, pairs, members, candidates)

    def size_factors(self, study: Study) -> Floats:
        """One set for all samples. Without a test of all levels, it is the nearest that has each contrast's shift."""
        if len(self.contrasts) == 1 and study.plan.contrasts[0].samples.all():
            return np.asarray(self.contrasts[0].size_factors)
        whole = study.whole
        unshifted = (
            unshifted_loading(whole) if whole.counts.of_intensities else within_groups(whole, candidate_weights(whole))
        )
        if study.tested_jointly:
            return unshifted * np.exp(self._by_level(study)[study.whole.design.codes])
        slopes, gaps = np.zeros((len(self.contrasts), len(unshifted))), []
        for row, hypothesis, frame in zip(slopes, study.plan.contrasts, self.contrasts, strict=True):
            design = hypothesis.design
            row[hypothesis.samples] = residualize(design.position, nuisance_basis(design.fixed_effects))
            gaps.append(
                row[hypothesis.samples] @ np.log(np.asarray(frame.size_factors) / unshifted[hypothesis.samples])
            )
        return unshifted * np.exp(np.linalg.lstsq(slopes, gaps, rcond=1e-8)[0])

    def joint(self, study: Study, size_factors: Floats) -> Frame:
        """Of each level against the others. Its doubt is that of its pairs, and grows where they disagree."""
        whole, centres = study.whole, self._by_level(study)
        above = np.zeros((len(centres), len(centres)))
        for (low, high), shift in self.pairs.items():
            misfit = shift.estimate - centres[high] + centres[low]
            above[high, low], above[low, high] = shift.sd_above**2 + misfit**2, shift.sd_below**2 + misfit**2
        sizes = whole.design.sizes
        doubts = np.sqrt(np.array([above.T @ sizes, above @ sizes]) / (sizes.sum() - sizes))
        shown, models = shown_directions(whole.design, whole.units), direction_models(whole.design, whole.units)
        changes, errors = np.full((2, len(study.counts.features), len(sizes)), np.inf)
        features = study.testable_in_any_pair()
        changes[:, shown], errors[:, shown], _ = log_changes(whole, models, size_factors, features, 1.0 * features)
        return Frame(size_factors, tuple(map(Shift, centres, *doubts)), changes, errors)

    def _by_level(self, study: Study) -> Floats:
        return level_effects({pair: shift.estimate for pair, shift in self.pairs.items()}, study.whole.design.sizes)


def _all_pairs(links: dict[tuple[int, int], Shift], n_levels: int) -> dict[tuple[int, int], Shift]:
    """Two levels that are not linked go through the one that is linked to all, with the larger of the two doubts."""
    hub = int(np.bincount(np.ravel(list(links))).argmax())
    # From the hub to each level: the estimate, and the doubts below and above it.
    legs = {high: (own.estimate, own.sd_below, own.sd_above) for (low, high), own in links.items() if low == hub}
    legs |= {low: (-own.estimate, own.sd_above, own.sd_below) for (low, high), own in links.items() if high == hub}

    def through_hub(low: int, high: int) -> Shift:
        first, second = legs[low], legs[high]
        return Shift(second[0] - first[0], max(second[1], first[2]), max(second[2], first[1]))

    return {pair: links.get(pair) or through_hub(*pair) for pair in combinations(range(n_levels), 2)}
