"""Least squares in which each feature has its own samples, for a whole block of features at once."""

from collections.abc import Sequence

import numpy as np

from scsign._design.design import Design
from scsign._design.linear import stacked_bases, without
from scsign._infer.variance.slopes import Fit, SlopeModel
from scsign._infer.variance.units import Units
from scsign._types import Flags, Floats


class KnownRows:
    """The rows of `units`, as far as each feature's known samples can form them. The others are zero.

    Given the `exposure`, a subject whose contrast is lost gives its mean, if others can be compared with that.
    """

    def __init__(self, units: Units, known: Flags, exposure: Floats | None = None) -> None:
        self._known, self._weights, self.present = known, units.weights, known
        if units.weights is None:
            return
        self._members, squares = (units.weights != 0).astype(float), units.weights.power(2)
        size, count, total = self._members.sum(axis=1), known @ self._members.T, known @ units.weights.T
        centre = total / np.maximum(count, 1)
        spread = known @ squares.T - total * centre
        contrasts, means = units.within & (spread > 1e-12), ~units.within & (count > 0)
        if exposure is not None and units.compared is None:
            means = ~contrasts & (count > 0)
            places = (known * exposure) @ self._members.T / np.maximum(count, 1)
            gap = places.max(axis=1, where=means, initial=-np.inf) - places.min(axis=1, where=means, initial=np.inf)
            means &= (gap > 1e-9)[:, None]
        # Both kinds of row get the variance that `units_of` would give them.
        self._of_contrast = contrasts * np.sqrt(squares.sum(axis=1) / np.maximum(spread, 1e-12))
        of_mean = np.where(units.within, 1, squares.sum(axis=1) * (size + 1)) / np.maximum(count * (count + 1), 1)
        self._of_sum, self.present = means * np.sqrt(of_mean) - self._of_contrast * centre, contrasts | means

    def __call__(self, values: Floats) -> Floats:
        """Features by rows, from features by samples or from one column of a design."""
        values = np.where(self._known, values, 0)
        if self._weights is None:
            return values
        return values @ self._weights.T * self._of_contrast + values @ self._members.T * self._of_sum

    def basis(self, columns: Sequence[Floats]) -> tuple[Floats, Floats]:
        """The `stacked_bases` of these columns' rows."""
        scales = [np.linalg.norm(column, axis=-1) for column in columns]
        return stacked_bases([self(column) for column in columns], scales=scales)


class OwnCurves(SlopeModel):
    """The model of a design with one tested column, in which each feature's known samples choose the curves."""

    def __init__(self, design: Design, units: Units) -> None:
        super().__init__(design.position, design.covariates, units)
        self._design, self._given = design, (design.straight, design.position)

    def columns(self, known: Flags) -> list[Floats]:
        *straight, tested = super().columns(known)
        return [*straight, *(power for _, power in self._design.curves(known)), tested]


def fit_known(model: SlopeModel, values: Floats) -> Fit:
    """`SlopeModel.fit`, with NaN left out. A feature whose samples cannot show the slope has a `length` of 0."""
    known = ~np.isnan(values)
    gapped = ~known.all(axis=1)
    fit = model.fit(np.where(known, values, 0))
    if gapped.any():
        for name, own in _fit_each(model, values[gapped], known[gapped]).items():
            fit[name][gapped] = own
    return fit


def _fit_each(model: SlopeModel, values: Floats, known: Flags) -> Fit:
    columns = model.columns(known)
    to_rows = KnownRows(model.units, known, columns[-1])
    (basis, lengths), rows = to_rows.basis(columns), to_rows(values)
    direction, squares, leverage = basis[:, -1], np.square(without(rows, basis)), np.square(basis).sum(axis=1)
    df = (to_rows.present.sum(axis=1) - leverage.sum(axis=1)).round()
    variance, free = squares.sum(axis=1) / np.maximum(df, 1), leverage < 1 - 1e-8
    # HC2 and Bell and McCaffrey's degrees of freedom, as in `Regression`.
    weights = direction**2 * free / np.maximum(1 - leverage, 1e-8)
    crossed = np.square((basis * weights[:, None]) @ basis.mT).sum(axis=(1, 2))
    spread = np.vecdot(weights**2, 1 - 2 * leverage) + crossed
    shown = np.vecdot(weights, 1 - leverage)  # a row that is fitted exactly shows no variance, and takes the pooled one
    return {
        "slope": np.vecdot(direction, rows) / np.maximum(lengths[:, -1], 1e-300),
        "mean": np.where(known, values, 0).sum(axis=1) / np.maximum(known.sum(axis=1), 1),
        "variance": variance,
        "robust_variance": np.vecdot(weights, squares) + (1 - shown) * variance,
        "df": df,
        "robust_df": np.where(shown > 1 - 1e-6, np.maximum(shown**2 / np.maximum(spread, 1e-300), 1), df),
        "length": lengths[:, -1],
    }
