"""Each feature's slope on one tested column, with a row for each independent unit."""

import numpy as np

from scsign._design.design import Design
from scsign._design.linear import residualize
from scsign._infer.variance.regression import MIN_VARIANCE, Regression, nuisance_basis
from scsign._infer.variance.units import Units
from scsign._kernels.moments import residual_moments
from scsign._types import Flags, Floats

Fit = dict[str, Floats]
"""The columns that `SlopeModel.fit` gives."""


class SlopeModel(Regression):
    """The regression on one column."""

    def __init__(self, exposure: Floats, covariates: Floats, units: Units) -> None:
        super().__init__(exposure[:, None], covariates, units)
        self.units, self.direction, self.length = units, self.directions[:, 0], float(self.lengths[0])
        self._given = covariates, exposure
        self.sample_weights = units.on_samples(self.direction)
        """The slope is the sum of the samples' values with these weights, over `length`."""
        self._robust = np.square(self.adjusted_weights[0] * self.length)
        self.imbalance = float(len(self._robust) ** 2 * self._robust.var())
        """How unequally the rows bear on the slope: 0 in two equal groups."""
        # A subject's contrast is as likely to be reversed, so it brings no skewness.
        self._moment_weights = np.array(
            [self.direction, self._robust * self.direction, self._robust, ~units.reversible]
        )

    def columns(self, known: Flags) -> list[Floats]:
        """For features with these samples: the intercept, the covariates and, last, the tested column."""
        columns = np.column_stack(self._given)
        return [np.ones(len(columns)), *(columns - columns.mean(axis=0)).T]

    def moments(self, values: Floats, basis: Floats) -> Floats:
        """The rows of `residual_moments`, from features by samples."""
        rows, out = np.ascontiguousarray(self._on_rows(values)), np.empty((6, len(values)))
        residual_moments(rows, np.ascontiguousarray(basis.T), self._moment_weights, np.empty(len(basis)), out)
        return out

    def fit(self, values: Floats) -> Fit:
        """From features by samples: the slope, and the variance of a row, pooled and where it bears on the slope."""
        _, _, total, robust, _, _ = self.moments(values, self.basis)
        constants = {"noise": 0, "df": self.residual_df, "robust_df": self.df[0], "length": self.length}
        return {
            "slope": values @ self.sample_weights / self.length,
            "mean": values @ np.full(values.shape[1], 1 / values.shape[1]),
            "variance": total / self.residual_df,
            "robust_variance": robust,
            **{name: np.full(len(values), float(value)) for name, value in constants.items()},
        }


def direction_models(design: Design, units: Units) -> list[SlopeModel]:
    """One for the tested column, or for each of the `shown_directions` of several. Slopes are per `span`."""
    return [SlopeModel(own, design.covariates, units) for own in design.directions.T[shown_directions(design, units)]]


def shown_directions(design: Design, units: Units) -> Flags:
    """Flag those that vary among the units, given the covariates. A level may lie wholly between subjects."""
    if design.n_tested == 1:
        return np.ones(1, dtype=bool)
    left = residualize(units.rows(design.directions), nuisance_basis(design.covariates, units))
    return np.linalg.norm(left, axis=0) > 1e-9 * np.linalg.norm(design.directions, axis=0)


def robust_errors(fit: Fit) -> tuple[Floats, Floats]:
    """Each slope's standard error from its own feature alone, and the degrees of freedom."""
    return standard_errors(fit, np.maximum(fit["variance"], fit["robust_variance"])), fit["robust_df"]


def standard_errors(fit: Fit, variance: Floats) -> Floats:
    """From the variance of a row. The fit's `noise` is what its residuals cannot show."""
    with np.errstate(divide="ignore"):  # a feature's known values may not show the slope
        return np.sqrt(variance + fit["noise"] + MIN_VARIANCE) / fit["length"]
