"""R's vectors, lists and data frames as arrays, lists and data frames."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from scsign.io._columns import whole_if_possible
from scsign.io._rows import as_text


@dataclass(slots=True, eq=False)
class RObject:
    """A vector's value is an array, and that of a list or an environment a list. An S4 object has only attributes."""

    value: Any = None
    attributes: dict[str, "RObject"] = field(default_factory=dict)
    logical: bool = False

    def at(self, *paths: str) -> "RObject":
        """The first that is there of slots or elements such as `assays/data`, or else NULL."""
        for path in paths:
            found: RObject | None = self
            for name in filter(".".__ne__, path.split("/")):
                found = found and (found.attributes.get(name) or dict(found.items()).get(name))
            if found and (found.value is not None or found.attributes):
                return found
        return RObject()

    def attribute(self, name: str) -> list[Any]:
        """The values of an attribute, if it is set."""
        return self.attributes[name].array().tolist() if name in self.attributes else []

    def items(self) -> list[tuple[str, "RObject"]]:
        """The elements of a list. Those without a name go by their position."""
        elements, names = self.value if isinstance(self.value, list) else [], dict(enumerate(self.attribute("names")))
        return [(names.get(i) or str(i + 1), element) for i, element in enumerate(elements)]

    def array(self) -> np.ndarray:
        """Text with None, or numbers with NaN, where R has NA."""
        if not isinstance(self.value, np.ndarray) or self.value.dtype.kind not in "Oif":
            return np.empty(0, dtype=object)
        values = self.value.view(">i8") if self.attributes and "integer64" in self.attribute("class") else self.value
        if values.dtype.kind == "i":
            return np.where(values == np.iinfo(values.dtype).min, np.nan, values)
        return values if values.dtype == object else values.astype(float)

    def names(self) -> list[str]:
        """A vector as ids."""
        return ["NA" if name is None else as_text(name) for name in self.array().tolist()]

    def dimnames(self) -> list[list[str]]:
        """The names of a matrix's rows and of its columns, where it has any."""
        return [names.names() for _, names in self.at("dimnames", "Dimnames").items()] or [[], []]

    def frame(self) -> pd.DataFrame | None:
        """A data frame of any kind, or a matrix of text. Columns that hold lists or S4 objects are left out."""
        if "dim" in self.attributes and (texts := self.array()).dtype == object and len(texts):
            cells = texts.reshape([int(n) for n in self.attribute("dim")], order="F")
            return pd.DataFrame(cells, *(names or None for names in self.dimnames()))
        if not self.attributes.keys() & {"row.names", "nrows"}:
            return None
        table, rows = (self.at("listData"), self.at("rownames")) if self.value is None else (self, self.at("row.names"))
        columns = [pair for name, own in table.items() if len(own.array()) for pair in own._columns(name)]
        frame = pd.DataFrame(dict(enumerate(column for _, column in columns)))
        frame.columns, ids = pd.Index([name for name, _ in columns]), rows.array()
        # R abbreviates the row names 1 to n as NA and n. Other numbers may be ids, or be left from sorting.
        if not len(frame) or pd.isna(ids[:1]).all():
            return frame
        return frame.set_axis(rows.names() if ids.dtype == object else ids.astype(int))

    def _columns(self, name: str) -> list[tuple[str, Any]]:
        """A column may itself be a matrix, as after `scale`."""
        if len(shape := self.attribute("dim")) != 2 or shape[1] == 1:
            return [(name, self._column())]
        headings = self.dimnames()[1] or range(1, int(shape[1]) + 1)
        values = self.array().reshape(-1, int(shape[0]))
        return [(f"{name}.{heading}", own) for heading, own in zip(headings, values, strict=True)]

    def _column(self) -> Any:
        values, kinds = self.array(), self.attribute("class")
        if "factor" in kinds:
            levels = np.array([None, *(level or None for level in self.attribute("levels"))], dtype=object)
            named = list(dict.fromkeys(filter(None, levels)))  # R allows NA as a level
            return pd.Categorical(levels[np.nan_to_num(values).astype(int)], named, "ordered" in kinds)
        if "Date" in kinds:
            return pd.to_datetime(values, unit="D").strftime("%Y-%m-%d")
        if "POSIXct" in kinds:
            zone = next(iter(self.attribute("tzone")), None)
            return pd.to_datetime(values, unit="s", utc=True).tz_convert(zone or "UTC").tz_localize(None)
        if self.logical:
            return pd.array(values, dtype="boolean")
        return values if values.dtype == object else whole_if_possible(values)
