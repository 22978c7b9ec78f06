"""Every feature against each of many exposures."""

from collections.abc import Mapping, Sequence

from scsign._screening import run_screen
from scsign._types import Container


def screen(
    data: Container,
    exposures: str | Sequence[str],
    *,
    mod: str | Sequence[str] | None = None,
    reference: str | float | Sequence[str | float] | None = None,
    covariates: Sequence[str] = (),
    subject: str | Sequence[str] | None = None,
    layer: str | Mapping[str, str] | None = None,
    scale: str | Mapping[str, str] | None = None,
    min_prevalence: float = 0.05,
    sign: str = "r",
    frame: str | Sequence[str] | Mapping[str, str | Sequence[str]] | None = None,
    load: str | None = None,
    shift_sd: float | None = None,
    missing: str | Mapping[str, str] | None = None,
    alpha: float = 0.05,
    correction: str | None = None,
    n_jobs: int | None = None,
    key_added: str = "screen",
) -> None:
    """Run :func:`sign_test` of every feature against each of many exposures, and correct over all pairs.

    Each exposure enters as it does as the `groupby` of a single call: a feature of a table of reads as its log2 share,
    a number with its far outliers pulled in, and levels against a reference. It is tested on the samples that have it,
    with its own depth matching and shift. One that cannot be tested, such as a constant, is skipped and named.

    The numbers are those of single calls, but for the correction. More than 10 million pairs are refused.

    The results gain the column `exposure`. Read them with :func:`scsign.get.results`, and draw them with
    :func:`scsign.pl.heatmap`. Writes `varm[key_added]`, `uns[key_added]` and a copy of another modality's values in
    `obsm[f"{key_added}_exposures"]`.

    Parameters
    ----------
    data
        Samples in `obs`, features in `var`.
    exposures
        The name of a modality of a MuData, whose features are the exposures, or a list of `obs` columns. Samples are
        matched by name.
    mod
        The modality whose features are tested, or a list of them, each corrected on its own. Of two modalities, the
        default is the one that does not hold the exposures.
    reference
        A baseline level, or a list of them: each exposure with levels takes the first that it has. An exposure with
        more than two levels needs one.
    covariates, subject, layer, scale, min_prevalence, sign, frame, load, shift_sd, missing
        As in :func:`sign_test`. `missing` concerns the features; an exposure's NaN is always left out.
    alpha, correction
        As in :func:`sign_test`, over the tested pairs of all exposures together.
    n_jobs
        Threads; by default all cores. It does not change the result.
    key_added
        Where the results go.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.screen(adata, ["age", "sex", "group"], reference="ctrl")
    >>> hits = ss.get.results(adata, "screen").query("significant")[["feature", "exposure", "log2fc", "qvalue"]]
    """
    run_screen(**locals())
