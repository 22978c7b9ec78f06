"""Semi-parametric simulation in the manner of SPsimSeq (Assefa, Vandesompele and Thas 2020)."""

from collections.abc import Sequence

import numpy as np
from anndata import AnnData
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from scsign._data.sample_columns import sample_column
from scsign._design.columns import exposure_codes
from scsign._design.levels import choose_levels
from scsign._types import Container, Floats, Ints, Seed
from scsign.sim._studies import check_effects, directions, group_codes, pack, source_counts

_LEAST_T = 2.5  # an observed fold change must be more than noise to serve as a true one


def from_data(
    source: Container,
    n_per_group: int | Sequence[int] = 25,
    *,
    groupby: str | None = None,
    reference: str | float | None = None,
    group: str | float | None = None,
    n_features: int = 250,
    changed: float = 0.1,
    fold: float = 2.0,
    layer: str | None = None,
    mod: str | None = None,
    rng: Seed = 0,
) -> AnnData:
    """Draw new samples whose features have the distributions and correlations of a real table.

    Each feature follows the interpolated quantiles of its proportions in the source, zeros included. A Gaussian
    copula ties the features to one another and to library size, so shallow samples have more zeros. Features are
    drawn without replacement for as long as there are enough.

    Parameters
    ----------
    source
        Whole counts.
    n_per_group
        The size of both groups, or of the controls and of the cases.
    groupby
        An `obs` column of the source. Changed features are then drawn among those whose mean log proportions differ
        between two of its levels by at least `fold`, and follow each level's own distribution. Unchanged features
        follow the reference level's in both groups. Without it, a changed feature is multiplied or divided by `fold`.
    reference
        The level that the controls follow.
    group
        The level that the cases follow.
    n_features
        How many features to draw.
    changed
        The share of features that change.
    fold
        Their fold change or, with `groupby`, its lower bound.
    layer
        The layer that holds the counts, if not `X`.
    mod
        The modality of a MuData.
    rng
        A seed or a generator.

    Returns
    -------
    anndata.AnnData
        With `obs["group"]`, `var["truth"]` and `var["log_fold_change"]` as in :func:`implant`, and
        `var["source_feature"]`.

    Examples
    --------
    >>> import scsign as ss
    >>> study = ss.sim.from_data(ss.datasets.example(), 50, groupby="group", reference="ctrl", group="high")
    """
    check_effects(changed, fold)
    codes = group_codes(n_per_group, most=2)
    table, samples = source_counts(source, layer, mod)
    generator = np.random.default_rng(rng)
    depths = table.sum(axis=1).to_numpy()
    shares = table.to_numpy() / depths[:, None]
    n_changed = round(changed * n_features)

    if groupby is None:
        if reference is not None or group is not None:
            raise ValueError("reference= and group= name levels of a column. Give it as groupby=.")
        origins = [np.arange(len(table))] * 2
        drawn = _draw(np.arange(table.shape[1]), n_features, generator)
        log_fold_change = np.log(fold) * directions(n_features, np.arange(n_changed), False, generator)
    else:
        column = sample_column(source, mod, groupby, "groupby")[samples]
        levels = choose_levels(column, reference, None if group is None else [group])
        if levels is None or len(levels) != 2:
            raise ValueError(f"Name two levels of {groupby!r}, with reference= and group=.")
        origins = [np.flatnonzero(exposure_codes(column, levels) == code) for code in (0, 1)]
        observed, t = _log_fold_changes(shares, origins, 0.5 / np.median(depths))
        differs = (np.abs(observed) >= np.log(fold)) & (np.abs(t) >= _LEAST_T)
        others = np.flatnonzero(~differs & shares[origins[0]].any(axis=0))
        if (n_changed and not differs.any()) or (n_changed < n_features and not len(others)):
            raise ValueError(f"{differs.sum()} of {len(differs)} source features differ by fold={fold}. Change it.")
        drawn = np.concatenate(
            [_draw(np.flatnonzero(differs), n_changed, generator), _draw(others, n_features - n_changed, generator)]
        )
        log_fold_change = np.where(np.arange(n_features) < n_changed, observed[drawn], 0)

    quantiles = _copula(np.column_stack([shares[:, drawn], depths])[origins[0]], drawn, len(codes), generator)
    simulated = np.empty((len(codes), n_features))
    for feature, origin in enumerate(drawn):
        for code in (0, 1):
            values = shares[origins[code if feature < n_changed else 0], origin]
            simulated[codes == code, feature] = _quantile(values, quantiles[codes == code, feature])
    means = np.maximum(simulated * _quantile(depths[origins[0]], quantiles[:, -1])[:, None], simulated > 0)
    if groupby is None:
        means *= np.exp(np.outer(codes, log_fold_change))
    # The source's proportions already hold its counting noise, so rounding at random adds no more than it must.
    counts = np.floor(means + generator.random(means.shape)).astype(np.int64)
    order = generator.permutation(n_features)
    return pack(counts[:, order], codes, log_fold_change[order], table.columns[drawn[order]], resampled=True)


def _draw(features: Ints, size: int, rng: np.random.Generator) -> Ints:
    return np.resize(rng.permutation(features), size)


def _log_fold_changes(shares: Floats, origins: Sequence[Ints], floor: float) -> tuple[Floats, Floats]:
    first, second = (np.log(shares[samples] + floor) for samples in origins)
    change = second.mean(axis=0) - first.mean(axis=0)
    return change, change / np.sqrt(first.var(axis=0) / len(first) + second.var(axis=0) / len(second) + 1e-12)


def _copula(values: Floats, origins: Ints, size: int, rng: np.random.Generator) -> Floats:
    """Uniform draws with the rank correlations of `values`. A feature's further copies are independent."""
    scores = ndtri(rankdata(values, axis=0) / (len(values) + 1))
    scores -= scores.mean(axis=0)
    lengths = np.linalg.norm(scores, axis=0)
    tied = np.zeros(values.shape[1], dtype=bool)
    tied[[*np.unique(origins, return_index=True)[1], -1]] = True
    tied &= lengths > 1e-9
    normal = rng.standard_normal((size, values.shape[1]))
    normal[:, tied] = rng.standard_normal((size, len(values))) @ (scores[:, tied] / lengths[tied])
    return ndtr(normal)


def _quantile(values: Floats, at: Floats) -> Floats:
    """Zero with the source's own chance, and otherwise interpolated between its values on the log scale."""
    positive = np.sort(values[values > 0])
    if not len(positive):
        return np.zeros(len(at))
    position = at * len(values) - (len(values) - len(positive))
    return np.where(position > 0, np.exp(np.interp(position, np.arange(len(positive)) + 0.5, np.log(positive))), 0)
