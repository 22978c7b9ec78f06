"""One feature's values and verdicts in a stored test."""

from collections.abc import Collection

import numpy as np
from anndata import AnnData

from scsign._counts import scales
from scsign._counts.loading import loading_of
from scsign._counts.missing import missing_as_zeros, ranked_lowest
from scsign._counts.profile import sum_rows
from scsign._counts.scales import AMOUNTS, INTENSITY
from scsign._data.container import modality
from scsign._data.stored import StoredTest, tested_modalities
from scsign._data.summed_cells import SummedCells
from scsign._data.tables import contrast_results
from scsign._data.tested_values import tested_totals
from scsign._design.columns import exposure_codes
from scsign._design.kinds import REST, TREND
from scsign._design.words import is_screen
from scsign._infer.result import TESTED
from scsign._messages import check_choice, listing
from scsign._taxonomy.lineage import RANKS
from scsign._types import Container, Entry, Flags, Floats
from scsign.pl._contrasts import Contrast, contrasts, evidence
from scsign.pl._names import clip
from scsign.pl._samples import library_sizes

_MOST_LINES = 4
_MANY_FEATURES = 2000


def find_test(
    data: Container, feature: str, key: str, mod: str | None, group: object
) -> tuple[StoredTest, list[Contrast]]:
    """In `mod`, or else in the modality that has the feature; with the contrasts to show."""
    if not isinstance(feature, str):
        raise TypeError(f"feature takes one name from var_names, not a {type(feature).__name__}.")
    names = tested_modalities(data, key, mod)
    holders = [name for name in names if feature in modality(data, name).var_names]
    if not holders:
        known = [name for each in names for name in modality(data, each).var_names]
        alike = [name for name in known if feature.casefold() in name.casefold()]
        hint = f"These contain it: {listing(alike)}" if alike else f"They begin {listing(known, 3)}"
        raise KeyError(f"feature: {feature!r} is not among the tested var_names. {hint}.")
    if holders[1:]:
        raise ValueError(f"{listing(holders)} each hold {key!r}. Pick one, as in mod={holders[0]!r}.")
    return shown_test(data, key, holders[0], contrasts(data, key, holders[0], group, feature))


def shown_test(data: Container, key: str, mod: str | None, found: list[Contrast]) -> tuple[StoredTest, list[Contrast]]:
    """The test of the first of these contrasts, and those of them that one plot of its samples can show."""
    own = [each for each in found if each.column == found[0].column]
    return StoredTest.find(data, key, mod, found[0].index), own[:1] if is_screen(found[0].entry) else own


def feature_values(test: StoredTest, feature: str, relative_to: str | None) -> tuple[Floats, str]:
    """A value for each sample that took part, NaN if it was omitted, and what the values are."""
    if relative_to is not None:
        check_choice("relative_to", relative_to, ("frame", "library", "cpm"))
    block = test.table().take(features=test.adata.var_names == feature).read()
    values = block.toarray()[:, 0]
    if test.params.get("missing") == "lowest" and np.isnan(values).any() and relative_to is None:
        lowest = ranked_lowest(block, logged=test.entry["scale"] not in AMOUNTS)
        return lowest.toarray()[:, 0], "value, with the missing ones lowest"
    if np.isnan(values).all():
        raise ValueError(f"{feature!r} is missing in all samples of {test.key!r}, so there is nothing to draw.")
    divisors, quantity = sample_divisors(test, relative_to)
    return values / divisors, quantity


def sample_divisors(test: StoredTest, relative_to: str | None) -> tuple[Floats, str]:
    """What each sample's values are divided by to be shown, and what they then are."""
    level, frame = test.frame_level(), test.entry.get("frame", {}).get("method")
    if frame == "none" and relative_to is None:
        return np.ones(len(test.rows)), plain_quantity(test.entry)
    if level is None and relative_to == "frame":
        raise ValueError(f"relative_to='frame' needs a test with a frame, and {test.key!r} is none.")
    if test.entry["scale"] == INTENSITY and relative_to in (None, "frame") and test.params.get("load") is None:
        level = sample_loading(test)
        return level / np.exp(np.log(level).mean()), "normalised intensity"
    if test.entry["scale"] not in AMOUNTS:
        raise ValueError(
            f"relative_to={relative_to or 'library'!r} needs abundances, but the table holds {test.entry['scale']}."
        )
    load = test.params.get("load")
    if level is None and load is not None and relative_to is None:
        level = sample_totals(test, AMOUNTS) / test.column(load, "load").to_numpy(dtype=float)
    if level is not None and load is not None and relative_to in (None, "frame"):
        return level, f"share of the library × {clip(load, 20)}"
    per_million = relative_to == "cpm" or (relative_to is None and holds_genes(test.adata, test.entry))
    factor, unit = share_unit(test.entry, per_million=per_million)
    if level is None or load is not None or relative_to == "library":
        sizes = sample_totals(test, AMOUNTS)
        return np.where(sizes > 0, sizes, 1) / factor, unit
    if frame == "total":
        return level / factor, unit
    if not per_million:
        return level, "abundance relative to the frame"
    # As in edgeR, the effective library sizes keep the geometric mean of the real ones.
    sizes = sample_totals(test, AMOUNTS)
    return level * np.exp(np.log((sizes / level)[sizes > 0]).mean()) / factor, f"normalised {unit}"


def holds_genes(adata: AnnData, entry: Entry) -> bool:
    """Reads without a taxonomy, of thousands of features or summed from cells. It decides only a plot's unit."""
    summed = SummedCells.of(adata)
    many = entry["n_vars"] >= _MANY_FEATURES or (summed is not None and summed.function == "pseudobulk")
    return many and entry["scale"] in scales.READS and not any(rank in adata.var.columns for rank in RANKS)


def share_unit(entry: Entry, *, per_million: bool) -> tuple[float, str]:
    """What a share is multiplied by to be shown, and what it then is."""
    if not per_million:
        return 100, f"share of the {'total intensity' if entry['scale'] == INTENSITY else 'library'} (%)"
    return 1e6, f"{'counts' if entry['scale'] in scales.READS else 'parts'} per million"


def plain_quantity(entry: Entry) -> str:
    """What values are called that were tested as they stand."""
    return {scales.COUNTS: "count", INTENSITY: "intensity"}.get(entry["scale"], "value")


def zero_word(entry: Entry) -> str:
    """What a zero among the values that are shown stands for."""
    return "not detected" if entry["scale"] == INTENSITY else "zero"


def sample_loading(test: StoredTest) -> Floats:
    """What a test of intensities divided by or, if it kept no such number, the like of it."""
    return loading_of(test.table()) if (level := test.frame_level()) is None else level


def sample_totals(test: StoredTest, kinds: Collection[str]) -> Floats:
    """Each sample's library size, or NaN if its values are of none of these scales."""
    table, sizes = test.table(), np.full(len(test.rows), np.nan)
    tested = tested_totals(test.adata, test.key, test.rows)
    for own, scale in test.scaled_parts():
        if scale in kinds and scale == INTENSITY and tested is None:
            sizes[own] = sum_rows(table.take(samples=own))
        elif scale in kinds and tested is not None:
            sizes[own] = tested[own]
        elif scale in kinds:
            sizes[own] = library_sizes(
                test.adata, test.params["layer"], missing_as_zeros(table.take(samples=own)), scale
            )
    return sizes


def shown_levels(test: StoredTest, found: list[Contrast]) -> tuple[tuple[str, ...] | None, Flags]:
    """The levels that these contrasts compare, and flags for their samples."""
    if test.levels is None or test.entry["design"] in (REST, TREND):
        return test.levels, np.ones(len(test.rows), dtype=bool)
    compared = {level for contrast in found for level in contrast.levels}
    levels = tuple(level for level in test.levels if level in compared)
    return levels, exposure_codes(test.exposure, levels) >= 0


def verdicts(test: StoredTest, feature: str, found: list[Contrast]) -> str:
    """A line for each of these contrasts, or their count of hits if they are many."""
    results = contrast_results(test.adata, test.key, test.entry, [own.index for own in found])
    rows = results[results["feature"] == feature]
    lines = [
        evidence(row) if row["status"] == TESTED else f"not tested ({row['status']})" for _, row in rows.iterrows()
    ]
    if len(lines) == 1 and test.params["interaction"] is None:
        return lines[0]
    if len(lines) > _MOST_LINES:
        return f"a hit in {rows['significant'].sum()} of {len(lines)} contrasts"
    return "\n".join(f"{contrast.title}: {line}" for contrast, line in zip(found, lines, strict=True))
