"""The tables in an R file: whole studies, matrices and data frames."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from scsign._messages import check_choice, listing, option, warn
from scsign.io._files import check_size, reporting_damage
from scsign.io._orientation import orientation, orientation_question
from scsign.io._r.serialization import unserialize
from scsign.io._r.values import RObject
from scsign.io._source import Source
from scsign.io._table import Table, ids_only


class _Study(NamedTuple):
    """The slots of a class and its heirs. Of several, the first that is there counts."""

    format: str
    assays: str
    samples: str
    features: str
    feature_ids: str = ""


_STUDIES = (
    _Study("phyloseq", "otu_table", "sam_data", "tax_table"),
    _Study(
        "summarizedexperiment",
        "assays/data/listData assays/.xData/.->data/listData assays/.xData/data/listData assays/listData",
        "colData",
        "rowRanges/elementMetadata elementMetadata",
        "NAMES rowRanges/ranges/NAMES rowRanges/partitioning/NAMES",
    ),
    _Study("expressionset", "assayData", "phenoData/data", "featureData/data"),
    _Study("dgelist", "counts", "samples", "genes"),
    _Study("tximport", ".", "countsFromAbundance", ""),
)
R_FORMATS = (*(study.format for study in _STUDIES), "matrix")


def r_frames(content: bytes, name: str | None, argument: str) -> dict[str, pd.DataFrame]:
    """What could describe samples or features: all of it, or the object whose name `argument` gives."""
    objects = dict(_objects(root := unserialize(content)))
    with _unsound():
        frames = {key: frame for key, own in objects.items() if (frame := own.frame()) is not None and frame.size}
    if not frames:
        raise ValueError(f"This holds {_kinds(objects, root)}, where a data frame or a matrix of text was expected.")
    if name is not None:
        check_choice(argument, name, frames)
    return frames if name is None else {name: frames[name]}


def r_frame(content: bytes, name: str | None, argument: str | None) -> pd.DataFrame:
    """The same, where no ids can show which one is meant."""
    if len(frames := r_frames(content, name, argument or "")) > 1:
        remedy = f"Choose one with {option(argument)}." if argument else "Save the right one alone, with saveRDS."
        raise ValueError(f"The file holds several tables: {listing(frames, 20)}. {remedy}")
    return frames.popitem()[1]


def read_r(content: bytes, source: Source) -> Table | pd.DataFrame:
    """A data frame is left to the readers of tables."""
    chosen = _choose(dict(_objects(root := unserialize(content))), root, source)
    if study := _study(chosen):
        return _read_study(chosen, study, source)
    if not _is_matrix(chosen):
        with _unsound():
            frame = chosen.frame()
        return pd.DataFrame() if frame is None else frame
    values, rows, columns = _matrix(chosen)
    if not rows or not columns:
        raise ValueError("The matrix lacks the names of its rows or columns. Set its dimnames, and save it again.")
    table = Table(values, ids_only(rows), ids_only(columns), "matrix", stays_sparse=True)
    if turned := chosen.attribute("taxa_are_rows"):
        return replace(table.transposed() if turned[0] else table, format="phyloseq")
    if (samples_in := orientation(source, "", rows, columns, [])) is None:
        raise ValueError(orientation_question(source, rows, columns))
    return table if samples_in == "rows" else table.transposed()


def _objects(own: RObject, name: str = "") -> Iterator[tuple[str, RObject]]:
    """Those of a workspace or a list, and of the lists in it, as `runs$first`."""
    if own.items() and "class" not in own.attributes and "$" not in name and not _study(own):
        for key, element in own.items():
            yield from _objects(element, f"{name}${key}" if name else key)
    else:
        yield name, own


def _choose(objects: dict[str, RObject], root: RObject, source: Source) -> RObject:
    tables = {name: own for name, own in objects.items() if _study(own) or _holds_numbers(own)}
    studies = [name for name, own in tables.items() if _study(own)]
    if not tables:
        texts = any(own.attributes.keys() & {"dim", "row.names", "nrows"} for own in objects.values())
        remedy = f"If it describes features or samples, pass it as {option('taxonomy')} or {option('metadata')}."
        raise ValueError(f"No table of numbers can be read from {_kinds(objects, root)}. {remedy * texts}".strip())
    if "" not in tables and (asked := source.take("r_object")) is not None:
        check_choice("r_object", asked, tables)
        return tables[asked]
    first, *rivals = studies or tables
    if rivals:
        names = listing(dict.fromkeys([*studies, *tables]), 20)
        raise ValueError(f"The file holds several tables: {names}. Choose one, as in {option('r_object', first)}.")
    if others := [name for name in tables if name != first]:
        warn(f"Read the object {first!r}. To read {listing(others)} instead, pass {option('r_object')}.")
    return tables[first]


def _kinds(objects: dict[str, RObject], root: RObject) -> str:
    kind = root.attribute("class") or ["matrix" if "dim" in root.attributes else "vector or function"]
    return f"an R {kind[0]}" if "" in objects else f"the R objects {listing(objects, 10)}"


def _study(own: RObject) -> _Study | None:
    fitting = (
        study for study in _STUDIES if study.samples.partition("/")[0] in [*own.attributes, *own.attribute("names")]
    )
    study = next((study for study in fitting if own.at(*study.assays.split()).value is not None), None)
    # A workspace's objects, or a data frame's columns, may well be called counts and samples.
    classed = "class" in own.attributes and "row.names" not in own.attributes
    return study if classed or study is _STUDIES[-1] else None


def _is_matrix(own: RObject) -> bool:
    return len(own.attribute("dim") or own.attribute("Dim")) == 2 and not own.logical and "uplo" not in own.attributes


def _holds_numbers(own: RObject) -> bool:
    if _is_matrix(own):
        vectors = [own.attributes.get("x", own)]
    else:
        framed = own.attributes.keys() & {"row.names", "nrows"}
        vectors = [column for _, column in own.attributes.get("listData", own).items() if framed]
    kinds = (vector.value.dtype.kind for vector in vectors if isinstance(vector.value, np.ndarray))
    return any(kind in "if" for kind in kinds)


def _read_study(own: RObject, study: _Study, source: Source) -> Table:
    """A phyloseq object's parts are matched by name, and those of the others by position."""
    slot = own.at(*study.assays.split())
    assays = {"counts": slot} if _is_matrix(slot) else dict(slot.items())
    if not assays:
        raise ValueError("The object has no assay.")
    assay = source.measure(assays, "counts", *([] if len(assays) > 1 else assays))
    if not _holds_numbers(assays[assay]):
        raise ValueError(f"The assay {assay!r} is no matrix of numbers in the file. Apply as.matrix, and save again.")
    values, features, samples = _matrix(assays[assay])
    if slot.attribute("taxa_are_rows") == [False]:
        values, features, samples = values.T, samples, features
    check_size(512 * max(values.shape), "Save a smaller table.")  # a sparse matrix may claim any number of rows
    # R renames a SummarizedExperiment without renaming its assays.
    features = own.at(*study.feature_ids.split()).names() or features
    samples = own.at("colData/rownames").names() or samples
    axes = []
    with _unsound():
        for ids, path, n in (samples, study.samples, values.shape[1]), (features, study.features, values.shape[0]):
            index, frame = pd.Index(ids or map(str, range(1, n + 1))), own.at(*path.split()).frame()
            if frame is None or not frame.size:
                frame = ids_only(index)
            elif study.format == "phyloseq":
                frame = frame.set_axis(_row_names(frame)).reindex(index)
            if not len(frame) == len(index) == n:
                raise TypeError("its parts differ in size")
            axes.append(frame.set_axis(index))
    # As tximeta and DESeq2 keep them, beside reads that were not yet corrected.
    estimated = own.at("metadata/countsFromAbundance", "countsFromAbundance").names() == ["no"]
    kept = assays.get("length" if estimated else "avgTxLength") if assay == "counts" else None
    lengths = None if kept is None or sparse.issparse(values) else _matrix(kept)[0].T
    return Table(values.T, axes[0], axes[1], study.format, lengths=lengths, stays_sparse=True)


def _matrix(own: RObject) -> tuple[Any, list[str], list[str]]:
    """The values, and the names of rows and columns."""
    with _unsound():
        if not _is_matrix(own) and (frame := own.frame()) is not None:
            return frame.to_numpy(float), _row_names(frame), frame.columns.tolist()
        shape, values = (
            tuple(map(int, own.attribute("dim") or own.attribute("Dim"))),
            own.attributes.get("x", own).array(),
        )
        i, j, p = (own.at(slot).array().astype(np.int64) for slot in "ijp")
        if own.attributes.keys().isdisjoint("ij"):
            matrix: Any = values.reshape(shape, order="F")
        else:
            by_column = "i" in own.attributes
            layout = sparse.csc_matrix if by_column else sparse.csr_matrix
            matrix = layout((values, i if by_column else j, p) if len(p) else (values, (i, j)), shape)
            matrix.check_format()
            matrix.sum_duplicates()
        rows, columns = own.dimnames()
        if len(rows) not in (0, shape[0]) or len(columns) not in (0, shape[1]):
            raise TypeError("the names do not fit the matrix")
        return matrix, rows, columns


def _row_names(frame: pd.DataFrame) -> list[str]:
    return (frame.index + 1 if isinstance(frame.index, pd.RangeIndex) else frame.index).astype(str).tolist()


def _unsound() -> AbstractContextManager[None]:
    """Its parts may not fit each other."""
    return reporting_damage("R object", ValueError, TypeError, LookupError, AttributeError, ArithmeticError)
