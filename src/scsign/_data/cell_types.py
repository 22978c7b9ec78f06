"""Putting one question to each cell type, when some lack a group."""

import pandas as pd

from scsign._data.container import holds_cell_types
from scsign._data.sample_columns import sample_column
from scsign._types import Container


def column_of_all_types(data: Container, mod: str | None, name: str) -> pd.Series | None:
    """A column with every level that any cell type has. None if there are no cell types, or some lack the column."""
    if mod is None or not holds_cell_types(data):
        return None
    try:
        columns = [sample_column(data, own, name, "groupby") for own in dict.fromkeys([mod, *data.mod])]
    except KeyError:
        return None
    # One type's column keeps the order of the categories, which joining them would lose.
    return max([*columns, pd.concat(columns, ignore_index=True)], key=pd.Series.nunique)
