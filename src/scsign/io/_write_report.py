"""One page of results for a collaborator."""

import secrets
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from scsign._types import Container


def write_report(
    data: Container,
    path: str | PathLike[str],
    *,
    key: str | Sequence[str] | None = None,
    mod: str | Sequence[str] | None = None,
    label_by: str | None = None,
    title: str | None = None,
) -> None:
    """Write the stored results as one HTML page, which needs no network or server.

    It opens with any test of the community, of clades or of sets, in words and figures. A test of single features
    starts with its answer and any reason to doubt it. Then come a volcano plot, a table to search, sort and save, each
    feature's values, the frame and shift, depth, the samples left out, any null check, the agreement between tests,
    the methods paragraph and the call that repeats the run.

    The page holds the ids, the values and the compared columns of single samples, so share it as you would the data.

    Parameters
    ----------
    data
        The AnnData or MuData that was tested.
    path
        The file, which must end in ``.html``. It is replaced only once the new page is complete.
    key
        The `key_added` of one test or several. By default, all that are stored.
    mod
        The modality of a MuData, or several. By default, all that hold results.
    label_by
        A `var` column to name features by, such as ``"gene_symbol"``.
    title
        The page's heading.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.sign_test(adata, "group", reference="ctrl", covariates=["age", "sex"])
    >>> ss.io.write_report(adata, "report.html")
    """
    # These bring matplotlib, which reading a file has no need of.
    from scsign._report.analysis import find_analyses
    from scsign._report.render import render

    if not isinstance(path, str | PathLike):
        raise TypeError(f"path must name the file to write, not be a {type(path).__name__}.")
    file = Path(path).expanduser().resolve()
    if file.suffix.lower() not in (".html", ".htm") or file.is_dir():
        raise ValueError(f"path must name a file that ends in .html, and {str(path)!r} does not.")
    if not file.parent.is_dir():
        raise FileNotFoundError(f"The folder {str(file.parent)!r} does not exist.")
    page = render(find_analyses(data, key, mod, label_by), title)
    unfinished = file.with_name(f".scsign-{secrets.token_hex(6)}")
    try:
        unfinished.write_bytes(page)
        unfinished.replace(file)
    finally:
        unfinished.unlink(missing_ok=True)
