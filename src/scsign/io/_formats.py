"""Tell a file's format from its content, and hand it to its reader."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import anndata as ad
import h5py

from scsign._messages import either, option
from scsign.io._annotations import Annotations
from scsign.io._biom import read_biom_hdf5, read_biom_json
from scsign.io._files import HDF5_SIGNATURE, ZIP_SIGNATURE, decode, read_bytes, reporting_damage
from scsign.io._grid import to_grid
from scsign.io._mothur import is_shared_header, read_shared
from scsign.io._names import plain
from scsign.io._plain import read_plain
from scsign.io._profiles import is_bracken, read_bracken, read_metaphlan
from scsign.io._rnaseq import is_featurecounts, is_htseq, read_featurecounts, read_htseq
from scsign.io._rows import Sheet, read_sheet, split_text
from scsign.io._table import Table


@dataclass(frozen=True)
class Hints:
    """What the caller knows that a file may leave open."""

    metadata: Annotations | None
    taxonomy: Annotations | None
    samples_in: str | None
    label: str | None
    sheet: str | None
    decimal: str | None


def read_any(path: Path, hints: Hints) -> Table | ad.AnnData:
    """Read a file of any known format."""
    # An h5ad file can be large, so it is not loaded twice.
    if path.is_file() and h5py.is_hdf5(path):
        return _read_hdf5(path)
    content = read_bytes(path)
    if content.startswith(HDF5_SIGNATURE):
        return _read_hdf5(BytesIO(content))
    if content.startswith(ZIP_SIGNATURE) or hints.sheet is not None:
        return _read_rows(read_sheet(content, hints.sheet), path, hints)
    text = decode(content)
    if text.lstrip().startswith("{"):
        return read_biom_json(text)
    return _read_rows(split_text(text), path, hints)


def _read_hdf5(source: Path | BytesIO) -> Table | ad.AnnData:
    with reporting_damage("HDF5 file", OSError, KeyError), h5py.File(source, "r") as file:
        if "observation" in file and "sample" in file:
            return read_biom_hdf5(file)
        if "mod" in file:
            raise ValueError(
                "This is a MuData. " + either("Read it with mudata.read_h5mu.", "Give its name the ending .h5mu.")
            )
        if "obs" not in file or "var" not in file:
            raise ValueError("This HDF5 file is neither BIOM nor h5ad.")
        return ad.read_h5ad(source) if isinstance(source, Path) else ad.io.read_elem(file)


def _read_rows(sheet: Sheet, path: Path, hints: Hints) -> Table:
    if any(map(is_shared_header, sheet.rows[:100])):
        return read_shared(sheet, hints.label, hints.decimal)
    if is_htseq(sheet):
        return read_htseq(sheet, path, hints.decimal)
    grid = to_grid(sheet)
    start = [plain(heading) for heading in grid.header[:3]]
    if grid.find("cladename") is not None:
        return read_metaphlan(grid, path, hints.decimal)
    if is_bracken(grid):
        return read_bracken(grid, path, hints.decimal)
    if is_featurecounts(grid):
        return read_featurecounts(grid, hints.decimal)
    if start == ["otu", "size", "taxonomy"] or (start[:2] == ["featureid", "taxon"] and len(grid.header) <= 3):
        raise ValueError(f"This is a taxonomy. Pass it as {option('taxonomy')}, beside the table of counts.")
    if start[:2] == ["taxlevel", "rankid"]:
        raise ValueError("mothur's tax.summary counts each read at every rank. Use the shared file and its taxonomy.")
    if "#q2:types" in grid.text(0)[:2] and start[0] not in ("id", "featureid"):
        raise ValueError(f"This is QIIME 2 metadata. Pass it as {option('metadata')}, beside the table of counts.")
    return read_plain(
        grid, samples_in=hints.samples_in, metadata=hints.metadata, taxonomy=hints.taxonomy, decimal=hints.decimal
    )
