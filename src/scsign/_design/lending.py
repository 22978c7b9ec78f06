"""Which other levels can tell a contrast of the covariates' effects, as they would in one model of all levels."""

import numpy as np

from scsign._design.design import Design
from scsign._design.hypotheses import Hypothesis
from scsign._design.linear import deviations, membership
from scsign._types import Floats

SHALLOW = 1 / 5
"""Matching a level that has less than this share of the others' depth would cost them too many reads."""
_MOST_LENDERS = 8  # more add little, and the time would grow with the square of the levels


class Lenders:
    """`whole` has all levels and the covariates, and `depths` each level's typical number of reads."""

    def __init__(self, whole: Design, depths: Floats) -> None:
        self._whole, self._depths = whole, depths
        covariates = whole.covariates - whole.covariates.mean(axis=0)
        covariates /= np.linalg.norm(covariates, axis=0)
        self._means = membership(whole.codes) @ covariates / whole.sizes[:, None]
        self._solver = np.linalg.pinv(deviations(covariates, whole.codes), rcond=1e-9)

    def choices(self, hypothesis: Hypothesis) -> list[list[int]]:
        """The codes of those that matter most and are deep enough, and then of all. Either may be none."""
        assert hypothesis.contrast is not None
        weights = np.array([hypothesis.contrast.weights.get(level, 0) for level in self._whole.levels])
        # Least squares takes the covariates' imbalance off the difference in means, with these weights on the samples.
        shares = np.bincount(self._whole.codes, np.square(weights @ self._means @ self._solver))
        shares = np.where(weights, 0, shares / (weights**2 @ (1 / self._whole.sizes))).round(12)
        useful = [code for code in np.lexsort((-self._depths, -shares)).tolist() if shares[code]]
        deep = self._depths >= SHALLOW * self._depths[weights != 0].min()
        return [[code for code in useful if deep[code]][:_MOST_LENDERS], useful]
