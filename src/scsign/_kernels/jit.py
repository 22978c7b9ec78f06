"""How every kernel is compiled."""

from collections.abc import Callable
from hashlib import sha256
from importlib.resources import files
from typing import Any

import numba

# Sums may be reordered for SIMD, but NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz"}


def _source_digest() -> str:
    sources = sorted(file.read_bytes() for file in files("scsign._kernels").iterdir() if file.name.endswith(".py"))
    return sha256(b"".join(sources)).hexdigest()[:12]


_DIGEST = _source_digest()


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, serial and without the GIL: numba's own threads do not survive a fork or Dask."""
    options = {"nogil": True, "error_model": "numpy", "fastmath": _FAST_MATH, "no_cfunc_wrapper": True}
    options["forceinline"] = True  # a call between kernels would count references to each of its arrays
    # numba names cache files after this, and itself watches only the function's own file, not those that it inlines.
    function.__qualname__ += f"_{_DIGEST}"
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the install nor the home folder is writable
        return numba.njit(**options)(function)
