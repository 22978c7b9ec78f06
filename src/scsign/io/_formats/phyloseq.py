"""A phyloseq object saved with saveRDS. The file is only parsed: no R code is run."""

import re
import warnings
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from scsign._messages import import_extra
from scsign.io._columns import whole_if_possible
from scsign.io._files import as_it_looks, reporting_damage
from scsign.io._table import Table, ids_only

SIGNATURE = re.compile(rb"X\n\0\0\0|RD[XA]\d\n|A\r?\n[23]\r?\n\d{6}\r?\n")
_RAW, _HAS_ATTRIBUTES = 24, 1 << 9
_BROKEN = (ValueError, TypeError, LookupError, AttributeError, AssertionError, RuntimeError, OverflowError, MemoryError)


def read_rds(content: bytes) -> Table:
    """Read the table, the samples' data and the taxonomy. The tree and the sequences are left."""
    if not content.startswith(b"X"):
        raise ValueError("This R file is not from saveRDS with its defaults. Save the phyloseq object so.")
    with reporting_damage("R file", UserWarning, *_BROKEN), warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # rdata only warns of bytes that make no sense
        root = _parse(content)
        slots = _attributes(root)
        kind = _vector(slots["class"])[0] if "class" in slots else "matrix" if "dim" in slots else "object"
        if kind in ("phyloseq", "otu_table"):
            return _table(slots.get("otu_table", root), slots)
    raise ValueError(f"This holds an R {kind}, not a phyloseq object. Save that, or write the table with write.csv.")


def _parse(content: bytes) -> Any:
    parsing = import_extra("rdata", "rds").parser

    class Parser(import_module("rdata.parser._xdr").ParserXDR):  # type: ignore[misc]
        """rdata stops at raw vectors, which hold the sequences of every object that DADA2's tutorial makes."""

        def parse_R_object(self, references: Any = None, repeats: Any = None, info_int: int | None = None) -> Any:
            start = self.file.tell()
            if info_int is None and (flags := self.parse_int()) & 0xFF == _RAW:
                self.parse_string(self.parse_int())
                if flags & _HAS_ATTRIBUTES:
                    self.parse_R_object(references, repeats)
                return None
            self.file.seek(start)
            return super().parse_R_object(references, repeats, info_int)

    parser = Parser(memoryview(content)[2:], expand_altrep=True, altrep_constructor_dict=parsing.DEFAULT_ALTREP_MAP)
    return parser.parse_all().object


def _table(matrix: Any, slots: dict[str, Any]) -> Table:
    counts = _matrix(matrix)
    counts = counts.T if _vector(_attributes(matrix)["taxa_are_rows"])[0] else counts
    obs, var = ids_only(counts.index), ids_only(counts.columns)
    if "names" in (samples := _attributes(slots.get("sam_data"))):
        columns = zip(_vector(samples["names"]), slots["sam_data"].value, strict=True)
        rows = _vector(samples["row.names"])
        # R abbreviates the row names 1 to n.
        ids = range(1, abs(int(rows[1])) + 1) if pd.isna(rows[0]) else rows
        frame = pd.DataFrame({name: _column(column) for name, column in columns if column.info.type.name != "VEC"})
        obs = frame.set_axis([name if isinstance(name, str) else str(int(name)) for name in ids]).reindex(obs.index)
    if "dim" in _attributes(slots.get("tax_table")):
        var = _matrix(slots["tax_table"]).reindex(var.index)
    return Table(counts.to_numpy(dtype=float, copy=True), obs, var, "phyloseq")


def _attributes(node: Any) -> dict[str, Any]:
    found, pair = {}, node and node.attributes
    while pair is not None and pair.tag is not None:
        symbol = pair.tag.referenced_object or pair.tag
        found[symbol.value.value.decode()], pair = pair.value
    return found


def _vector(node: Any) -> np.ndarray:
    """Text with None, or numbers with NaN, where R has NA."""
    if node.info.type.name != "STR":
        return np.ma.filled(np.ma.asarray(node.value).astype(float), np.nan)
    decode = import_module("rdata.conversion").convert_char
    texts = (decode(text, default_encoding="utf-8") for text in node.value)
    return np.array([None if text is None else as_it_looks(text).strip() for text in texts], dtype=object)


def _matrix(node: Any) -> pd.DataFrame:
    rows, columns = (_vector(names).tolist() for names in _attributes(node)["dimnames"].value)
    return pd.DataFrame(_vector(node).reshape(len(columns), len(rows)).T, index=rows, columns=columns)


def _column(node: Any) -> Any:
    values, attributes = _vector(node), _attributes(node)
    kinds = list(_vector(attributes["class"])) if "class" in attributes else []
    if "factor" in kinds:
        levels = np.array([None, *_vector(attributes["levels"])], dtype=object)
        named = list(dict.fromkeys(filter(None, levels)))  # R allows NA as a level
        labels = [level or None for level in levels[np.nan_to_num(values).astype(int)]]
        return pd.Categorical(labels, named, "ordered" in kinds)
    if "Date" in kinds:
        return pd.to_datetime(values, unit="D").strftime("%Y-%m-%d")
    if "POSIXct" in kinds:
        return pd.to_datetime(values, unit="s")
    if node.info.type.name == "LGL":
        return pd.array(values, dtype="boolean")
    return values if values.dtype == object else whole_if_possible(values)
