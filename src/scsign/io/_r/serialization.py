"""R's serialization format, as section 1.8 of "R Internals" describes it. Code is passed over, and never run.

The public parsers of rdata and rds2py stop at raw vectors or at functions, which most real studies hold.
"""

import re
import struct
from collections.abc import Generator
from typing import Any

import numpy as np
import pandas as pd

from scsign.io._files import as_it_looks, check_size, reporting_damage
from scsign.io._r.values import RObject

R_SIGNATURE = re.compile(rb"(RD[XAB]\d\r?\n)?(?:(X\n)(?=\0\0\0)|B\n[\2\3]\0|A\r?\n[23]\r?\n\d{6}\r?\n)")
_SYMBOL, _ENVIRONMENT, _TEXT, _LOGICAL, _TEXTS, _BYTECODE, _POINTER, _WEAK, _S4 = 1, 4, 9, 10, 16, 21, 22, 23, 25
_COMPACT, _REPEATED, _FIRST_OF_REPEATED, _REFERENCE = 238, 243, 244, 255
_PAIRS, _LISTS, _PACKAGES, _CONSTANTS = (2, 3, 5, 6, 17), (19, 20), (247, 248, 249), (241, 242, *range(250, 255))
_DTYPES = {7: "u1", 8: "u1", _LOGICAL: ">i4", 13: ">i4", 14: ">f8", 15: ">c16", 24: "u1"}
_HAS_ATTRIBUTES, _HAS_TAG, _LATIN1, _UTF8 = 1 << 9, 1 << 10, 1 << 14, 1 << 15
_OBJECT_BYTES, _ELEMENT_BYTES = 1024, 32  # what they take in memory, though a few bytes of a file can ask for millions
_Steps = Generator[Any, Any, Any]


def unserialize(content: bytes) -> RObject:
    """The object of `saveRDS`, or the list of those that `save` wrote."""
    header = R_SIGNATURE.match(content)
    if header is None or not header[2]:
        raise ValueError("This R file was not saved in R's default format. Save it again without ascii = TRUE.")
    with reporting_damage("R file", EOFError, LookupError, AttributeError, TypeError, ArithmeticError, struct.error):
        # Each step yields those that it needs, since R's objects nest deeper than Python's calls may.
        stream, result = _Stream(content, header.end()), None
        steps = [stream.item()]
        while steps:
            try:
                steps.append(steps[-1].send(result))
                result = None
                stream.spend(_OBJECT_BYTES + len(steps))  # so that endless nesting is stopped early
            except StopIteration as done:
                result = done.value
                steps.pop()
        if stream.position != len(content):
            raise EOFError("bytes follow its end")
    return result or RObject()


class _Stream:
    def __init__(self, content: bytes, position: int) -> None:
        self.content, self.position, self.spent = content, position, 0
        self.references: list[RObject] = []
        self.texts: dict[bytes, str | None] = {}
        version, _, _ = (self.integer() for _ in range(3))
        self.latin1 = version > 2 and bool(re.search(rb"1252|8859|latin", self.array("u1").tobytes()))

    def spend(self, size: int) -> None:
        self.spent += size
        check_size(self.spent, "That is what its objects would take in memory. Save the study alone, with saveRDS.")

    def integer(self) -> int:
        self.position += 4
        return struct.unpack_from(">i", self.content, self.position - 4)[0]

    def length(self, size: int) -> int:
        if not 0 <= (n := self.integer()) * size <= len(self.content) - self.position:
            raise EOFError("a vector is cut short")
        return n

    def array(self, dtype: str) -> np.ndarray:
        values = np.frombuffer(self.content, dtype, self.length(np.dtype(dtype).itemsize), self.position)
        self.position += values.nbytes
        return values

    def text(self) -> str | None:
        flags, n = struct.unpack_from(">ii", self.content, start := self.position)
        self.position += 8 + max(n, 0)
        if (raw := self.content[start : self.position]) not in self.texts:
            if flags & 0xFF != _TEXT:
                raise TypeError("a text is missing")
            encoding = "cp1252" if flags & _LATIN1 or (self.latin1 and not flags & _UTF8) else "utf-8"
            self.texts[raw] = None if n < 0 else as_it_looks(raw[8:].decode(encoding, "replace")).strip()
        return self.texts[raw]

    def item(self, flags: int | None = None) -> _Steps:
        flags = self.integer() if flags is None else flags
        kind, found = flags & 0xFF, RObject(logical=flags & 0xFF == _LOGICAL)
        if kind == _REFERENCE:
            return self.references[(flags >> 8 or self.integer()) - 1]
        if kind in _PAIRS:
            return (yield self._pairs(flags))
        if kind == _COMPACT:
            return self._expanded((yield self.item()), (yield self.item()), (yield self.item()))
        if kind in (_SYMBOL, _ENVIRONMENT, _POINTER, _WEAK, *_PACKAGES):
            self.references.append(found)
        if kind in _DTYPES:
            found.value = self.array(_DTYPES[kind])
        elif kind == _SYMBOL:
            found.value = None if (name := self.text()) == "\1NULL\1" else name
        elif kind == _TEXTS or kind in _PACKAGES:
            self.position += 4 * (kind != _TEXTS)
            self.spend((n := self.length(8)) * _ELEMENT_BYTES)
            found.value = np.fromiter((self.text() for _ in range(n)), object, n)
        elif kind in _LISTS or kind == _POINTER:
            self.spend((n := 2 if kind == _POINTER else self.length(4)) * _ELEMENT_BYTES)
            found.value = []
            for _ in range(n):
                found.value.append((yield self.item()))
        elif kind == _ENVIRONMENT:
            self.position += 4
            _, frame, table, _ = (yield self.item()), (yield self.item()), (yield self.item()), (yield self.item())
            variables = _named([pair for own in (frame, *dict(table.items()).values()) for pair in own.items()])
            found.value, found.attributes = variables.value, variables.attributes
        elif kind == _BYTECODE:
            self.position += 4
            yield self._compiled(_BYTECODE)
        elif kind not in (_WEAK, _S4, *_CONSTANTS):
            raise TypeError(f"{kind} is no type of R's")
        if flags & _HAS_ATTRIBUTES and kind != _ENVIRONMENT:
            found.attributes = dict((yield self.item()).items())
        return found

    def _pairs(self, flags: int) -> _Steps:
        """Functions and calls are chains of the same shape."""
        pairs, is_list = [], flags & 0xFF == _PAIRS[0]
        while flags & 0xFF in _PAIRS:
            if flags & _HAS_ATTRIBUTES:
                yield self.item()
            tag = (yield self.item()).value if flags & _HAS_TAG else None
            pairs.append((tag if isinstance(tag, str) else "", (yield self.item())))
            flags = self.integer()
        yield self.item(flags)
        return _named(pairs if is_list else [])

    def _compiled(self, kind: int) -> _Steps:
        """Pass over bytecode, or over one of its constants."""
        if kind == _FIRST_OF_REPEATED:
            _, kind = self.integer(), self.integer()
        if kind == _REPEATED:
            self.position += 4
            return
        for _ in range(2 if kind in (239, 240) else 1):  # the code, a call's attributes and tag, or the constant
            yield self.item()
        for _ in range(self.length(4) if kind == _BYTECODE else 2 * (kind in (2, 6, 239, 240))):
            yield self._compiled(self.integer())

    def _expanded(self, info: RObject, state: RObject, attributes: RObject) -> RObject:
        """A sequence such as 1:n, numbers that are to become text, or a wrapper around a vector."""
        kind = str(info.value[0].value)
        if kind.startswith("compact_"):
            n, start, step = map(round, np.nan_to_num(state.array()[[0, 1, 2]]))
            # Up to the file's size it may number the rows of a table.
            self.spend(abs(n) * (_ELEMENT_BYTES if abs(n) < len(self.content) else _OBJECT_BYTES))
            inner = RObject(float(start) + float(step) * np.arange(n))
        else:
            inner = state.value[0] if kind.startswith(("deferred_string", "wrap_")) else RObject()
        if kind == "deferred_string":
            self.spend(len(numbers := inner.array()) * 4 * _ELEMENT_BYTES)
            inner = RObject(
                np.array([None if pd.isna(own) else f"{own:.15g}" for own in numbers.tolist()], dtype=object)
            )
        return RObject(inner.value, dict(attributes.items()), inner.logical)


def _named(pairs: list[tuple[str, RObject]]) -> RObject:
    return RObject([own for _, own in pairs], {"names": RObject(np.array([name for name, _ in pairs], dtype=object))})
