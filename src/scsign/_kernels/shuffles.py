"""Many permutations at once."""

import numpy as np

from scsign._kernels.jit import kernel
from scsign._types import Floats, Ints


@kernel
def shuffle_rows(values: Floats, columns: Ints, uniforms: Floats) -> None:
    """Permute these columns within each row, by Fisher and Yates's method. Each cell takes one of the `uniforms`."""
    for row in range(len(values)):
        for place in range(1, len(columns)):
            first, second = np.uint64(columns[place]), np.uint64(columns[np.uint64(uniforms[row, place] * (place + 1))])
            values[row, first], values[row, second] = values[row, second], values[row, first]
