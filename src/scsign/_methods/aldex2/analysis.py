"""ALDEx2: tests on Dirichlet instances of the log ratios, averaged over the instances."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from scsign._counts.table import Table
from scsign._design.design import Design
from scsign._infer.variance.regression import MIN_VARIANCE, SampleRegression, interval, sum_of_squares
from scsign._methods.aldex2 import classical as tests
from scsign._methods.aldex2 import effect_sizes as sizes
from scsign._methods.aldex2.instances import Sampler, map_instances, scale_shifts
from scsign._types import Flags, Floats, Ints

Measures = dict[tuple[int, str], Floats]
"""Arrays by contrast and name, with a row for each feature and, for a p-value, a column for each instance."""

_OMNIBUS = -1
_EXPECTED = "benjamini-hochberg"


@dataclass(frozen=True)
class _Contrast:
    group: Ints
    reference: Ints
    """The positions of the samples, subject by subject if `paired`."""
    paired: bool
    plain: bool
    """Whether the two-group tests apply."""
    draws: tuple[Ints, Ints]


class Analysis:
    """Everything that follows the Dirichlet step, for one design. `legacy` follows ALDEx2 1.28 instead of 1.35."""

    def __init__(self, design: Design, n_instances: int, seed: int, *, published: bool, legacy: bool) -> None:
        self.design, self.published, self.legacy = design, published, legacy
        self.model = SampleRegression(design)
        # By default each contrast is analysed on its own samples, so several levels are here for their omnibus test.
        levels = range(1, design.n_tested + 1) if published or design.n_tested == 1 else ()
        self.contrasts = [_contrast(design, level, n_instances, seed) for level in levels]
        self.classical = published and all(contrast.plain for contrast in self.contrasts)
        """Whether Welch's or the paired t-test decides, and not the linear model."""
        self._covariates = design.covariates - design.covariates.mean(axis=0)
        self._covariates /= np.linalg.norm(self._covariates, axis=0)
        self._covariate_weights = np.linalg.pinv(self._covariates)

    def measure(self, ratios: Floats) -> Measures:
        """Test a block of log ratios, given as features by instances by samples."""
        found = {_OMNIBUS: self._omnibus(ratios)} if self.model.n_effects > 1 else {}
        if self.contrasts and not self.classical:
            estimates, variances, df = self._regress(ratios)
            if self._covariates.size and not self.published:
                ratios = self._without_covariates(ratios, estimates)
        for index, contrast in enumerate(self.contrasts):
            group, reference = _samples(ratios, contrast.group), _samples(ratios, contrast.reference)
            own = {}
            if contrast.plain:
                t_test = tests.paired_t(group - reference) if contrast.paired else tests.welch(group, reference)
                own = {"we": tests.signed_t(*t_test), "wi": _wilcoxon(group, reference, contrast)}
            if not self.classical:
                t_test = estimates[..., index], variances[..., index], np.full(ratios.shape[:2], df[index])
                own["p"] = tests.signed_t(*t_test)
            own |= self._average(*t_test) | self._effect_sizes(group, reference, contrast)
            found[index] = own | sizes.abundances(group, reference)
        return {(index, name): values for index, own in found.items() for name, values in own.items()}

    def pool(self, measures: Measures, index: int, tested: Flags, correction: str) -> dict[str, Floats]:
        """The result columns of a contrast, for its `tested` features."""
        columns = {name: values[tested] for (at, name), values in measures.items() if at == index}
        signed = {name: columns.pop(name) for name in ("p", "we", "wi") if name in columns}
        directional, missing = not self.legacy, np.full(tested.sum(), np.nan)
        for name in "we", "wi":
            pooled = tests.pool(signed[name], _EXPECTED, directional=directional) if name in signed else [missing] * 2
            columns[f"{name}_ep"], columns[f"{name}_ebh"] = pooled
        main = self.signed_pvalues(measures, index)[tested]
        columns["pvalue"], columns["qvalue"] = tests.pool(main, correction, directional=directional)
        return columns

    def signed_pvalues(self, measures: Measures, index: int) -> Floats:
        """Features by instances, from the test that decides."""
        return measures[index, "we" if self.classical else "p"]

    def pool_omnibus(self, measures: Measures, tested: Flags, correction: str) -> dict[str, Floats]:
        """The columns of the tests over three or more levels, for the `tested` features."""
        columns = {}
        if self.model.n_effects > 1:
            for prefix, test in ("omnibus", "kw" if (_OMNIBUS, "kw") in measures else "glm"), ("omnibus_glm", "glm"):
                columns[f"{prefix}_statistic"] = measures[_OMNIBUS, f"{test}_statistic"][tested]
                pooled = tests.pool(measures[_OMNIBUS, test][tested], correction, directional=False)
                columns[f"{prefix}_pvalue"], columns[f"{prefix}_qvalue"] = pooled
        return columns

    def _regress(self, ratios: Floats) -> tuple[Floats, Floats, Floats]:
        """Each contrast's estimates and their variances, on the last axis, and its degrees of freedom."""
        model = self.model
        estimates = model.effects(ratios).astype(float)
        if not self.published:
            return estimates, np.array([model.variances(model.residuals(feature)) for feature in ratios]), model.df
        pooled = sum_of_squares(model.residuals(ratios)).astype(float) / model.residual_df + MIN_VARIANCE
        return estimates, pooled[..., None] * model.unit_variance, np.full(len(model.df), model.residual_df)

    def _effect_sizes(self, group: Floats, reference: Floats, contrast: _Contrast) -> dict[str, Floats]:
        if not contrast.paired:
            return sizes.unpaired_effects(group, reference, *contrast.draws)
        factor = sizes.PUBLISHED_MAD_TO_SD if self.published else sizes.MAD_TO_SD
        return sizes.paired_effects(group - reference, None if self.legacy else factor)

    def _average(self, estimates: Floats, variances: Floats, df: Floats) -> dict[str, Floats]:
        errors = np.sqrt(variances)
        # Rubin's rule adds the spread between instances, which the original leaves out of its standard error.
        se = errors.mean(axis=1) if self.published else np.sqrt(variances.mean(axis=1) + estimates.var(axis=1))
        return interval(estimates.mean(axis=1), se, df.mean(axis=1)) | {"statistic": (estimates / errors).mean(axis=1)}

    def _omnibus(self, ratios: Floats) -> dict[str, Floats]:
        design, model, found = self.design, self.model, {}
        residuals = model.residuals(ratios)
        if design.subjects is None and not design.covariates.size:
            found["kw"] = tests.kruskal_wallis(ratios, design.codes)
        if self.published and design.subjects is None:
            explained = sum_of_squares(ratios @ model.directions) / (sum_of_squares(residuals) + MIN_VARIANCE)
            deviance = design.n_samples * np.log1p(explained)
            found["glm"] = deviance, special.chdtrc(model.n_effects, deviance)
        else:
            found["glm"] = model.joint_test(model.effects(ratios), model.covariances(residuals))
        statistics = {f"{name}_statistic": statistic.mean(axis=1) for name, (statistic, _) in found.items()}
        return statistics | {name: pvalue for name, (_, pvalue) in found.items()}

    def _without_covariates(self, ratios: Floats, estimates: Floats) -> Floats:
        """Remove the covariates' part of the fit, so that effect sizes tell the same story as the test."""
        exposure_part = estimates[..., : self.model.n_effects].mean(axis=1) @ self.design.exposure.T
        rest = ratios.mean(axis=1, dtype=float) - exposure_part
        return ratios - (rest @ self._covariate_weights.T @ self._covariates.T).astype(ratios.dtype)[:, None]


def measure_table(
    table: Table,
    keys: Ints,
    sampler: Sampler,
    analysis: Analysis,
    denominators: Flags,
    gamma: float,
    n_jobs: int | None,
) -> Measures:
    """Draw and test every feature. `denominators` has one row of flags, or one for each level."""
    design, measures = analysis.design, {}
    for features, part in map_instances(
        analysis.measure,
        table,
        keys,
        sampler,
        denominators=denominators,
        set_of_sample=design.codes % len(denominators),
        shifts=scale_shifts(design, gamma, sampler, published=analysis.published),
        n_jobs=n_jobs,
    ):
        for name, values in part.items():
            if name not in measures:
                measures[name] = np.empty((table.shape[1], *values.shape[1:]))
            measures[name][features] = values
    return measures


def _samples(ratios: Floats, positions: Ints) -> Floats:
    adjacent = (np.diff(positions) == 1).all()
    return ratios[..., positions[0] : positions[-1] + 1].copy() if adjacent else ratios.take(positions, axis=-1)


def _wilcoxon(group: Floats, reference: Floats, contrast: _Contrast) -> Floats:
    """Ranking in an order that the labels do not set settles near-ties alike when they are swapped."""
    sign = 1 if contrast.reference.min() < contrast.group.min() else -1
    first, second = (reference, group)[::sign]
    return sign * (tests.signed_rank(second - first) if contrast.paired else tests.rank_sum(first, second))


def _contrast(design: Design, level: int, n_instances: int, seed: int) -> _Contrast:
    by_level, codes = design.n_tested == len(design.levels) - 1, design.codes
    if not by_level:
        # In a trend or an interaction, effect sizes compare the cells at the two ends of the tested column.
        centres = np.bincount(codes, design.position) / design.sizes
        middle = (centres.max() + centres.min()) / 2
        codes = np.where(np.abs(centres - middle) > np.ptp(centres) / 4, centres > middle, -1)[codes]
    group, reference = np.flatnonzero(codes == level), np.flatnonzero(codes == 0)
    paired, independent = False, True
    if (subjects := design.subjects) is not None:
        high, low = (rows[np.argsort(subjects[rows])] for rows in (group, reference))
        n_subjects = len(np.union1d(subjects[high], subjects[low]))
        independent = n_subjects == len(high) + len(low)
        if paired := n_subjects == len(high) and np.array_equal(subjects[high], subjects[low]):
            group, reference = high, low
    plain = (paired or independent) and design.grouped and by_level and not design.covariates.size
    # The level that holds the first sample draws first, whichever is the reference.
    step = 1 if group.min() < reference.min() else -1
    first, second = (group, reference)[::step]
    draws = sizes.choose_draws(len(first) * n_instances, len(second) * n_instances, seed)[::step]
    return _Contrast(group, reference, paired, plain, (draws[0], draws[1]))
