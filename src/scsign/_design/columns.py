"""From the columns that a call names to a checked `Design`."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_datetime64_any_dtype, is_numeric_dtype, is_timedelta64_dtype

from scsign._data.container import label, labels
from scsign._design.design import Design
from scsign._design.linear import independent_columns
from scsign._messages import listing, warn
from scsign._types import Floats, Ints

MIN_GROUP_SIZE = 2


def is_number(column: pd.Series) -> bool:
    """Whether a column is a quantity, as opposed to a set of levels."""
    timed = is_datetime64_any_dtype(column) or is_timedelta64_dtype(column)
    return timed or (is_numeric_dtype(column) and not is_bool_dtype(column))


def is_missing(column: pd.Series) -> np.ndarray:
    """Flag NaN and blank values."""
    return (column if is_number(column) else labels(column)).isna().to_numpy()


def choose_levels(exposure: pd.Series, reference: object, groups: Sequence[object] | None) -> tuple[str, ...] | None:
    """The reference and the levels compared with it, or None for a continuous exposure."""
    name = exposure.name
    if reference is None and groups is None:
        if is_number(exposure) and exposure.nunique() > 2:
            return None
        _refuse_numbers_as_text(exposure)
    present = _levels(exposure)
    wanted = [label(group) for group in groups or ()]
    for argument, level in [("reference", reference), *(("groups", group) for group in wanted)]:
        if level is not None and label(level) not in present:
            raise ValueError(f"{argument}: {name!r} has no level {level!r}. Its levels are {listing(present, 20)}.")
    if len(present) < 2:
        raise ValueError(f"{name!r} has nothing to compare: its levels are {listing(present) or 'all missing'}.")
    if reference is None:
        others = [level for level in present if level not in wanted] or present
        if len(present) > 2 and (not wanted or len(others) > 1):
            raise ValueError(
                f"{name!r} has the levels {listing(present, 20)}. Name the baseline, as in reference={others[0]!r}."
            )
        reference = others[0]
    compared = [level for level in dict.fromkeys(present if groups is None else wanted) if level != label(reference)]
    if not compared:
        raise ValueError(f"groups must name a level of {name!r} other than the reference {label(reference)!r}.")
    return label(reference), *compared


def exposure_codes(exposure: pd.Series, levels: tuple[str, ...]) -> Ints:
    """Each sample's position in `levels`, or -1."""
    return pd.Index(levels, dtype=object).get_indexer(labels(exposure))


def halves(exposure: pd.Series) -> Ints:
    """Split a continuous exposure at its median, for summaries and plots."""
    values = _numbers(exposure)
    median = np.median(values)
    return (values > median if median < values.max() else values == median).astype(int)


def build_design(
    exposure: pd.Series,
    levels: tuple[str, ...] | None,
    terms: dict[str, list[pd.Series]],
    subject: pd.Series | None,
    *,
    guarded: bool = False,
) -> Design:
    """Code the columns, which hold only complete samples, and refuse a design that cannot be fitted.

    `guarded` adds the defaults' protection against skewed covariates and outlying exposures.
    """
    name = str(exposure.name)
    blocks = {term: _term_matrix(term, columns, name) for term, columns in terms.items()}
    design = Design(
        levels=levels or (f"lower {name}", f"higher {name}"),
        codes=halves(exposure) if levels is None else exposure_codes(exposure, levels),
        values=None if levels else _fenced(exposure) if guarded else _numbers(exposure),
        covariates=np.column_stack([np.empty((len(exposure), 0)), *blocks.values()]),
        covariate_terms=tuple(term for term, block in blocks.items() for _ in block.T),
        subjects=None if subject is None else pd.factorize(labels(subject), sort=True)[0],
    )
    check_sizes(design, name)
    design = design.take(np.ones(design.n_samples, dtype=bool))
    for _, contrast in design.contrasts():
        check_estimable(contrast, name)
    if guarded and terms:
        design = design.curved()
        for _, contrast in design.contrasts():
            check_estimable(contrast, name)
    return design


def check_sizes(design: Design, name: str) -> None:
    """Refuse a level with too few independent samples to show any variation."""
    for code, level in enumerate(design.levels):
        members = design.codes == code
        size = members.sum() if design.subjects is None else len(np.unique(design.subjects[members]))
        if size < MIN_GROUP_SIZE:
            kind = "sample" if design.subjects is None else "subject"
            raise ValueError(
                f"The group {level!r} of {name!r} has {size} usable {kind}{'' if size == 1 else 's'}, and a test needs "
                f"at least {MIN_GROUP_SIZE}. Leave it out with groups=, or merge it with another."
            )


def check_estimable(design: Design, name: str) -> None:
    """Refuse covariates that use up the samples, or that the exposure cannot be told apart from."""
    terms = list(dict.fromkeys(design.covariate_terms))
    if design.n_samples < design.covariates.shape[1] + 4 and terms:
        raise ValueError(
            f"The covariates {listing(terms)} take {design.covariates.shape[1]} columns, too many for the "
            f"{design.n_samples} samples of {listing(design.levels)}. Drop some, or merge their levels."
        )

    def hides_exposure(columns: Floats) -> bool:
        both = np.column_stack([columns, design.exposure])
        return not independent_columns(both - both.mean(axis=0))[-1]

    if hides_exposure(design.covariates):
        owner = np.array(design.covariate_terms)
        culprits = [term for term in terms if hides_exposure(design.covariates[:, owner == term])] or terms
        raise ValueError(
            f"The covariate {listing(culprits)} is confounded with {name!r}: it fully determines "
            f"{design.levels[1]!r} against {design.levels[0]!r}, so their effects cannot be told apart. Drop it from "
            "covariates; if it names subjects with repeated samples, pass it as subject=."
        )


def _levels(column: pd.Series) -> list[str]:
    """The levels that occur, in the order of the categories or else sorted."""
    values = column.dropna().drop_duplicates()
    ordered = values.astype(str) if values.dtype == object else values
    return list(dict.fromkeys(labels(values.iloc[ordered.argsort().to_numpy()]).dropna()))


def _numbers(column: pd.Series) -> Floats:
    if not is_numeric_dtype(column):
        column = (column - column.min()) / pd.Timedelta(days=1)
    values = column.to_numpy(dtype=float)
    if not np.isfinite(values).all():
        raise ValueError(
            f"{column.name!r} is infinite for the samples {listing(column.index[~np.isfinite(values)])}. "
            "Correct those values, or set them to NaN to leave the samples out."
        )
    return values


def _fenced(exposure: pd.Series) -> Floats:
    """Pull far outliers in to Tukey's outer fences. A few samples would otherwise hold all of a test's leverage."""
    values = _numbers(exposure)
    low, high = np.quantile(values, [0.25, 0.75])
    if low == high:  # mostly one value, such as zero
        low, high = np.quantile(np.append(values[values != low], [low]), [0.25, 0.75])
        low, high = min(low, np.median(values)), max(high, np.median(values))
    fenced = np.clip(values, low - 3 * (high - low), high + 3 * (high - low))
    if (moved := fenced != values).any():
        warn(
            f"{exposure.name!r} has far outliers, in the samples {listing(exposure.index[moved])}. They were pulled in "
            f"to the range {fenced.min():.4g} to {fenced.max():.4g}. If it is skewed, test its logarithm."
        )
    return fenced


def _term_matrix(term: str, columns: list[pd.Series], exposure: str) -> Floats:
    """A covariate's columns. An interaction brings its main effects and every product of them."""
    if any(column.name == exposure for column in columns):
        raise ValueError(
            f"covariates: {term!r} holds the tested column {exposure!r}. Drop it. To see how the effect varies with "
            f"another column, test the combined levels, as in groupby='{exposure}:other'."
        )
    coded = [_coded(column) for column in columns]
    products = []
    for size in range(1, len(coded) + 1):
        for first, *others in combinations(coded, size):
            for other in others:
                first = np.einsum("ia,ib->iab", first, other).reshape(len(first), -1)
            products.append(first)
    return np.column_stack(products)


def _coded(column: pd.Series) -> Floats:
    if is_number(column):
        return _numbers(column)[:, None]
    _refuse_numbers_as_text(column)
    levels = tuple(_levels(column))
    if len(levels) > max(3, 0.75 * len(column)):
        raise ValueError(f"{column.name!r} has {len(levels)} levels for {len(column)} samples. Merge them or drop it.")
    return (exposure_codes(column, levels)[:, None] == np.arange(1, len(levels))).astype(float)


def _refuse_numbers_as_text(column: pd.Series) -> None:
    """Catch a quantity that was read as text, which would otherwise get a dummy for each of its values."""
    if is_number(column):
        return
    values = pd.Series(labels(column).dropna().unique(), dtype=object)
    numeric = pd.to_numeric(values.str.replace(",", "."), errors="coerce").notna()
    words = values[~numeric]
    remedy = f"obs[{column.name!r}] = pandas.to_numeric(obs[{column.name!r}], errors='coerce')"
    if len(words) and numeric.sum() > max(4, 2 * len(words)):
        raise ValueError(
            f"{column.name!r} holds numbers and also the text {listing(words)}. Make that missing with {remedy}, "
            "which leaves those samples out."
        )
    if not len(words) and len(values) > max(3, min(max(10, len(column) / 10), len(column) / 3)):
        raise ValueError(
            f"{column.name!r} holds {len(values)} different numbers stored as text or categories, such as "
            f"{listing(values, 3)}. Convert it with {remedy}, or, if they are levels, put a letter before each."
        )
