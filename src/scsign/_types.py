"""Names for the types that signatures use."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from anndata import AnnData
    from mudata import MuData

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = int | np.random.Generator | None
Container: TypeAlias = "AnnData | MuData"
Modalities: TypeAlias = str | Sequence[str] | None
Contrasts: TypeAlias = Sequence[Sequence[Any]] | Mapping[str, Mapping[Any, float]]
Entry: TypeAlias = dict[str, Any]
"""A stored test's record in `uns`."""


def as_list(values: Any) -> list[Any]:
    """A single name stands for a list of one."""
    return [] if values is None else [values] if np.isscalar(values) else list(values)
