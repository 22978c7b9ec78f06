"""Finding the values that a stored test ran on, after `X` may have been normalised."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from scsign._counts import scales
from scsign._counts.blocks import SCAN_CELLS
from scsign._counts.intensities import as_amounts
from scsign._counts.lengths import LENGTHS, at_mean_lengths, total_keeping_factors
from scsign._counts.logarithms import Logarithm
from scsign._counts.matrices import open_table
from scsign._counts.missing import missing_as_zeros
from scsign._counts.profile import sum_rows
from scsign._counts.table import Table
from scsign._data.container import matrix
from scsign._data.fingerprints import Fingerprint, Sightings, positions_of
from scsign._data.lengths import open_lengths
from scsign._messages import warn
from scsign._types import Floats, Ints


def tested_matrix(adata: AnnData, key: str, entry: dict[str, Any], rows: Ints) -> Any:
    """The tested matrix if it is unchanged, else a copy of it elsewhere in the object, else one with scaling undone."""
    if entry["effective_lengths"] and LENGTHS not in adata.layers:
        raise ValueError(
            f"{key!r} tested reads that were corrected by the layer {LENGTHS!r}, which is gone. Put it back, or run "
            "the test again. The stored results are not affected."
        )
    fingerprint, layer = Fingerprint.saved_in(adata.uns[key]), entry["params"]["layer"]
    counted, changed = entry["scale"] == scales.COUNTS, []
    for values in _matrices(adata, layer):
        table = open_table(values).take(samples=rows)
        seen = fingerprint.sightings(adata, table)
        if seen.agree and (len(seen.rows) or not counted or _whole_numbers(table)):
            return values
        changed.append((table, seen))
    noted = Logarithm.noted_in(adata.uns)
    bases = [None] if noted is None else [noted.base, None]
    for table, seen in changed:
        for base in bases:
            if (factors := _scale_factors(seen, base, len(rows))) is not None:
                return _restored(table, base, factors, adata.n_obs, counted=counted)
    place = "X" if layer is None else f"The layer {layer!r}"
    raise ValueError(
        f"{place} no longer holds the values that {key!r} tested, and no layer does. Put a copy of them in a layer, or "
        "run the test again. The stored results are not affected."
    )


def tested_table(adata: AnnData, key: str, entry: dict[str, Any], rows: Ints) -> Table:
    """Those samples of `tested_matrix`, as amounts or corrected for effective lengths if the test did that."""
    table = open_table(tested_matrix(adata, key, entry, rows)).take(samples=rows)
    if entry["scale"] == scales.INTENSITY:
        return as_amounts(table, entry["logarithm"] and Logarithm(**entry["logarithm"]))
    if not entry["effective_lengths"]:
        return table
    lengths, factors = open_lengths(adata), _recorded(adata, key, "length_factors")[rows]
    if np.isnan(factors).any():  # the samples have been renamed
        reads = missing_as_zeros(table)
        factors = total_keeping_factors(reads, lengths, np.maximum(sum_rows(reads), 1))
    return at_mean_lengths(table, lengths, factors, whole=entry["scale"] == scales.COUNTS)


def tested_totals(adata: AnnData, key: str, rows: Ints) -> Floats | None:
    """What the values were shares of in the test, if the table cannot tell, being corrected or short of features."""
    entry = adata.uns[key]
    whole = adata.n_vars == int(entry["n_vars"])
    if "totals" not in entry.get("witnesses", {}) or (whole and not entry.get("effective_lengths")):
        return None
    if not np.isnan(totals := _recorded(adata, key, "values")[rows]).any():
        return totals
    if not whole and "library_size" not in adata.obs.columns:
        warn(f"Samples and features have changed since {key!r}, so shares are of the features that are left.")
    return None


def _recorded(adata: AnnData, key: str, name: str) -> Floats:
    """What the test noted of each sample beside its total, or NaN."""
    record = adata.uns[key]["witnesses"]["totals"]
    values, found = np.full(adata.n_obs, np.nan), positions_of(np.asarray(record["samples"]), adata.obs_names)
    values[found[found >= 0]] = np.asarray(record[name])[found >= 0]
    return values


def _matrices(adata: AnnData, layer: str | None) -> Iterator[Any]:
    for name in dict.fromkeys([layer, *(name for name in adata.layers if name != LENGTHS), None]):
        if adata.X is not None if name is None else name in adata.layers:
            yield matrix(adata, name)
    raw = adata.raw
    if raw is not None and raw.var_names.is_unique and adata.var_names.isin(raw.var_names).all():
        yield raw[:, raw.var_names.get_indexer(adata.var_names)].X


def _whole_numbers(table: Table) -> bool:
    return not any((block.data % 1).any() for block in table.blocks(SCAN_CELLS))


def _unlogged(values: Floats, base: float | None) -> Floats:
    with np.errstate(over="ignore"):
        return values if base is None else np.expm1(values * np.log(base))


def _scale_factors(seen: Sightings, base: float | None, n_rows: int) -> Floats | None:
    """What each sample's values must be multiplied by to be as they were, if one factor does that for every sample."""
    now, factors = _unlogged(seen.now, base), np.full(n_rows, np.nan)
    if not (np.isfinite(now) & (now > 0)).all():
        return None
    factors[seen.rows] = seen.then / now
    restores = Sightings(seen.rows, seen.then, now * factors[seen.rows]).agree
    return factors if restores and (factors > 0).all() else None


def _restored(table: Table, base: float | None, factors: Floats, n_obs: int, *, counted: bool) -> sparse.csc_array:
    """Over all samples, of which those that took no part are empty."""
    values = table.read()
    data = _unlogged(values.data, base) * factors[values.indices]
    cells = np.rint(data) if counted else data, table.rows[values.indices], values.indptr
    return sparse.csc_array(cells, shape=(n_obs, values.shape[1]))
