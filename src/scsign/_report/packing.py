"""Data as the page carries it: gzipped JSON in base64, in which no name can be taken for markup. See `unpack.js`."""

import base64
import gzip
import json
from typing import Any

import numpy as np
import pandas as pd


def packed_numbers(values: Any) -> dict[str, str]:
    """To six digits. As text, since JSON has no infinity and no NaN."""
    values = np.asarray(values)
    whole = values.dtype.kind in "iu"
    return {"numbers": ",".join(map(str if whole else "{:.6g}".format, values.tolist())).replace("inf", "Infinity")}


def packed_column(column: pd.Series) -> dict[str, Any]:
    """Numbers, or else each distinct text once."""
    if column.dtype.kind in "iuf":
        return packed_numbers(column)
    codes, texts = pd.factorize(column)
    return {"texts": list(map(str, texts)), "codes": packed_numbers(codes)}


def payload(content: dict[str, Any]) -> str:
    """The same content always gives the same text."""
    return base64.b64encode(gzip.compress(json.dumps(content).encode(), compresslevel=5, mtime=0)).decode()
