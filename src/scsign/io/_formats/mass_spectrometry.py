"""Tables of proteins and of peaks. They differ only in a few facts, which `TOOLS` lists."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from scsign._messages import counted, listing, option, warn
from scsign._text import plain
from scsign.io._formats.layout import Layout, Samples
from scsign.io._grid import Grid
from scsign.io._header import grid_under
from scsign.io._rows import Sheet
from scsign.io._sample_names import are_run_files, is_run_file
from scsign.io._source import Source
from scsign.io._table import Table

# Why a row is no feature: the headings of a column that marks it, and the tags that databases put before its protein.
_REASONS = {
    "decoy": (("reverse", "decoy"), "REV__|rev_"),
    "contaminant": (("potentialcontaminant", "contaminant"), r"(sp\||tr\|)?(CON__|contam_|Cont_|cRAP-)"),
    "only identified by site": (("onlyidentifiedbysite",), None),
}
LABELS = [
    *("Gene names", "Genes", "Gene", "Gene Names", "CHEMICAL_NAME", "BIOCHEMICAL", "row identity (main ID)"),
    *("spectral_db_matches:compound_name", "compound_db_identity:compound_name"),
]
"""The columns in which these tools, and Metabolon, give a readable name. Their ids say nothing to a reader."""


@dataclass(frozen=True)
class Tool(Layout):
    """A mass spectrometer's table, which has gaps and may have rows and columns that only look like the others."""

    name: str
    signature: str
    """Found in the plain words of the header."""
    bare_runs: bool = False
    """Whether a sample's name may be its whole heading."""
    of_proteins: bool = False
    """Such a table has decoys and contaminants, and an intensity of zero where none was measured."""

    def find(self, sheet: Sheet) -> Grid | None:
        """The signature."""
        for index, words in enumerate([sheet.first_words, *sheet.starts[1:]]):
            if re.search(self.signature, words) and self._has_samples(sheet.rows[index].texts()):
                return grid_under(sheet, index)
        return None

    def _has_samples(self, header: Sequence[str]) -> bool:
        """Bare headings could be any table's, so they must be raw files, or stand beside the tool's own columns."""
        own = set(map(plain, header)).intersection(map(plain, (*self.ids, *self.texts, *self.numbers)))
        return bool(self.columns(header)) or (self.bare_runs and (len(own) > 1 or are_run_files(header[1:])))

    def __call__(self, grid: Grid, source: Source) -> Table:
        """Read one measure, without the rows that are no features."""
        grid = grid.where(not row.first.startswith("#!{") for row in grid.rows)  # Perseus's notes on the columns
        measures = self.columns(grid.header)
        grid = grid if measures else _padded(grid)
        reasons = _reasons(grid, self.id_column(grid)) if self.of_proteins else [None] * len(grid.rows)
        left_out, n_rows = Counter(filter(None, reasons)), len(reasons)
        if left_out.total() == n_rows:
            raise ValueError(f"No row is a feature. They are marked as {listing(left_out)}.")
        table = super().__call__(grid.where(reason is None for reason in reasons), source)
        measure = table.basis.get("measure", "Intensity")
        if measures and not np.nan_to_num(table.values).any():
            raise ValueError(f"All values of {measure!r} are zero. The measures are {listing(measures, 12)}.")
        if self.of_proteins and not measure.casefold().endswith("count"):
            table.values[table.values == 0] = np.nan
        if left_out:
            each = ", ".join(f"{reason}: {number}" for reason, number in left_out.items())
            warn(f"Left out {left_out.total()} of {counted(n_rows, 'row')} ({each}).")
        return replace(
            table,
            named_after_files=are_run_files(table.obs.index),
            lists_found_only=False,
            basis={"measure": measure},
            gaps_expected=True,
            record={"measure": measure, "left_out": dict(left_out)},
        )

    def samples(self, grid: Grid, source: Source) -> tuple[str, Samples]:
        """Without measures: the columns named after raw files, or if they were renamed, all that hold numbers."""
        if measures := self.columns(grid.header):
            return self._choose(grid, measures, source)
        files = {column: name for column, name in enumerate(grid.header) if is_run_file(name)}
        runs = dict(sorted((super().samples(grid, source)[1] | files).items()))
        if not len(runs) > len(files) > len(runs) / 2:
            return "Intensity", runs
        others = listing(name for column, name in runs.items() if column not in files)
        warn(f"Left out the columns {others}, which are not named after a raw file as the samples are.")
        return "Intensity", files

    def _choose(self, grid: Grid, measures: Mapping[str, Samples], source: Source) -> tuple[str, Samples]:
        """With labels, a run holds several samples, and MaxQuant adds sums over the labels and over the runs."""
        reporters = [name for name in measures if name.startswith("Reporter")]
        silac = self.name == "maxquant" and _has_silac_labels(grid, measures)
        if (reporters or silac) and source.take("measure") is None:
            first = next(iter(reporters or [name for name in self.defaults if name in measures] or measures))
            raise ValueError(
                f"The columns are those of {'TMT or iTRAQ channels' if reporters else 'the SILAC labels L and H'}, so "
                f"one experiment holds several samples. To read each label as a sample, pass "
                f"{option('measure', first)}. The measures are {listing(measures, 12)}."
            )
        if plain(source.take("measure")) in ("area", "height"):  # as MZmine's full table calls them
            measures = {name.removeprefix("Peak "): samples for name, samples in measures.items()}
        samples = measures[measure := source.measure(measures, *self.defaults)]
        if not silac and measure not in reporters:
            return measure, samples
        label = r"\d+" if measure in reporters else "[LMHlmh]"
        parts = [match.groups() for name in samples.values() if (match := re.fullmatch(rf"({label})[ ._](.+)", name))]
        sums = {part for both in parts for part in both}
        return measure, {column: name for column, name in samples.items() if name not in sums}


def _has_silac_labels(grid: Grid, measures: Mapping[str, Samples]) -> bool:
    names = {name for samples in measures.values() for name in samples.values()}
    paired = any(re.match(r"L($|[ .])", name) and f"H{name[1:]}" in names for name in names)
    return paired or any(plain(heading).startswith("ratiohl") for heading in grid.header)


def _padded(grid: Grid) -> Grid:
    """Some matrices end each line at its last value. In any other, a short line is damage."""
    width = len(grid.header)
    if any(row.extent < width <= row.length for row in grid.rows):
        return grid
    return replace(grid, rows=[row._replace(length=width) for row in grid.rows])


def _reasons(grid: Grid, id_column: int) -> list[str | None]:
    """Why each row is left out, if it is. The first reason counts."""
    group = grid.find("proteingroup") if plain(grid.header[id_column]) == "precursorid" else None
    proteins = grid.text(id_column if group is None else group)
    reasons: list[str | None] = [None] * len(proteins)
    for reason, (headings, tag) in _REASONS.items():
        marks = [""] * len(proteins) if (column := grid.find(*headings)) is None else grid.text(column)
        for row, (protein, mark) in enumerate(zip(proteins, marks, strict=True)):
            if mark.casefold() in ("+", "true", "1") or (tag and re.match(tag, protein)):
                reasons[row] = reasons[row] or reason
    return [reason or (None if name else "no id") for reason, name in zip(reasons, grid.text(id_column), strict=True)]


_FRAGPIPE_KINDS = ("", "Razor ", "Unique ", "Total ")
TOOLS = (
    Tool(
        "fragpipe",
        r"^(?=.*\bproteinid\b).*\b(protein|entryname)\b|^(?=.*\bprotein(id)?\b).*\w(maxlfq|spectralcount\b)",
        ids=("Protein", "Protein ID"),
        texts=("Protein ID", "Entry Name", "Gene", "Gene Names", "Description", "Organism"),
        numbers=("Protein Length", "Protein Probability", "Combined Total Peptides", "Combined Spectral Count"),
        measures=[
            f"{{}} {measure.format(kind)}"
            for measure in ("MaxLFQ {}Intensity", "{}Intensity", "{}Spectral Count")
            for kind in _FRAGPIPE_KINDS
        ],
        defaults=("MaxLFQ Intensity", "MaxLFQ Razor Intensity", "Intensity", "Razor Intensity"),
        no_samples=("combined", "summarized"),
        of_proteins=True,
    ),
    Tool(
        "maxquant",
        r"^(?!.*\bproteingroup\b).*\b(majority)?proteinids\b|^genenames\b",
        ids=("Protein IDs", "Majority protein IDs", "Gene names"),
        texts=("Majority protein IDs", "Protein names", "Gene names", "Fasta headers"),
        numbers=(
            *("Number of proteins", "Peptides", "Razor + unique peptides", "Unique peptides", "Sequence coverage [%]"),
            *("Mol. weight [kDa]", "Sequence length", "Q-value", "Score", "MS/MS count", "iBAQ peptides"),
        ),
        measures=(
            *("LFQ intensity {}", "Intensity {}", "iBAQ {}", "Top3 {}", "MS/MS count {}"),
            *("Reporter intensity corrected {}", "Reporter intensity not corrected {}", "Reporter intensity {}"),
            "Reporter intensity count {}",
        ),
        defaults=("LFQ intensity", "Intensity"),
        no_samples=("peptides",),
        of_proteins=True,
    ),
    Tool(
        "diann",
        r"\b(proteingroup|precursorid)\b|^(\w* )?genes\b",
        ids=("Precursor.Id", "Protein.Group", "Genes"),
        texts=(
            *("Protein.Group", "Protein.Ids", "Protein.Names", "Genes", "First.Protein.Description"),
            *("Stripped.Sequence", "Modified.Sequence"),
        ),
        numbers=("N.Sequences", "N.Proteotypic.Sequences", "Proteotypic", "Precursor.Charge"),
        bare_runs=True,
        of_proteins=True,
    ),
    Tool(
        "mzmine",
        r"\brow(id|mz)\b",
        ids=("row ID", "row m/z"),
        texts=(
            *("row identity", "row identity (main ID)", "row identity (all IDs)", "row comment"),
            *("row ion mobility unit", "best ion", "auto MS2 verify", "partners"),
        ),
        numbers=(
            *("row m/z", "row retention time", "row ion mobility", "row CCS", "row number of detected peaks"),
            *("correlation group ID", "annotation network number", "identified by n=", "neutral M mass"),
        ),
        measures=("{} Peak area", "{} Peak height"),
        defaults=("Peak area", "Peak height"),
        bare_runs=True,
    ),
    Tool(
        "mzmine",
        r"\bid\b",
        ids=("id",),
        texts=(
            *("compound_name", "mol_formula", "adduct", "ion_identities:ion_identities"),
            *("spectral_db_matches:compound_name", "spectral_db_matches:mol_formula"),
            *("compound_db_identity:compound_name", "compound_db_identity:mol_formula"),
            "lipid_annotations:lipid_annotations",
        ),
        numbers=("mz", "rt", "charge", "ion_mobility", "ccs", "feature_group"),
        measures=("datafile:{}:area", "datafile:{}:height"),
        defaults=("area", "height"),
    ),
)
