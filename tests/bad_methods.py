"""Plain tests from SciPy, for the studies in which they are known to fail."""

import numpy as np
from scipy import stats


def proportions(study):
    return study.X / np.maximum(study.X.sum(axis=1, keepdims=True), 1)


def halves(values, group):
    """The samples of the last sample's group, and all others."""
    last = np.asarray(group) == np.asarray(group)[-1]
    return values[last], values[~last]


def wilcoxon(values, group):
    return stats.mannwhitneyu(*halves(values, group), method="asymptotic").pvalue


def pooled_t(values, group):
    """Student's test, which takes samples as independent and groups as equally spread. NaN if nothing varies."""
    first, second = halves(np.asarray(values, dtype=float), group)
    df = len(values) - 2
    variance = (len(first) * first.var(axis=0) + len(second) * second.var(axis=0)) / df
    error = np.sqrt(np.where(variance > 1e-20, variance, np.nan) * (1 / len(first) + 1 / len(second)))
    return 2 * stats.t.sf(np.abs(first.mean(axis=0) - second.mean(axis=0)) / error, df)


def called(pvalues, at=0.05):
    return stats.false_discovery_control(np.nan_to_num(pvalues, nan=1)) < at


def plain_wilcoxon(study):
    """On proportions, blind to depth, covariates, subjects and a shift of the whole community."""
    return called(wilcoxon(proportions(study), study.obs["group"]))


def lax_wilcoxon(study):
    """Corrected at 30% in place of 5%, for studies that give a plain test no trouble."""
    return called(wilcoxon(proportions(study), study.obs["group"]), at=0.3)


def lax_t(study):
    """The same for studies too small for ranks."""
    return called(pooled_t(np.sqrt(proportions(study)), study.obs["group"]), at=0.3)
