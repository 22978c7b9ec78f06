"""The sign test of every clade."""

from collections.abc import Mapping, Sequence

from scsign._many.clades import CladeTest
from scsign._run import run
from scsign._types import Container, Contrasts, Seed


def clade_test(
    data: Container,
    groupby: str | Sequence[str],
    *,
    ranks: str | Sequence[str] | None = None,
    reference: str | float | Mapping[str, str | float] | None = None,
    groups: Sequence[str | float] | None = None,
    contrasts: Contrasts | None = None,
    min_log2fc: float | None = None,
    covariates: Sequence[str] = (),
    subject: str | Sequence[str] | None = None,
    interaction: str | None = None,
    baseline: str | float | None = None,
    trend: bool = False,
    pairwise: bool = False,
    curve: bool = False,
    layer: str | Mapping[str, str] | None = None,
    scale: str | Mapping[str, str] | None = None,
    mod: str | Sequence[str] | None = None,
    min_prevalence: float = 0.05,
    published: bool = False,
    sign: str = "r",
    frame: str | Sequence[str] | Mapping[str, str | Sequence[str]] | None = None,
    load: str | None = None,
    shift_sd: float | None = None,
    alpha: float = 0.05,
    correction: str | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    key_added: str = "clade_test",
) -> None:
    """Test the summed counts of every phylum, class, order, family, genus and species in one call.

    Each clade gets the test of :func:`scsign.tl.sign_test`, against the frame of the features themselves. The ranks
    therefore agree on what is unchanged, and a clade of one feature has that feature's statistic. Each rank is
    corrected on its own. Clades are named as by :func:`scsign.pp.aggregate_taxa`.

    Writes `uns[key_added]`. :func:`scsign.get.results` gives a row for each clade and contrast, with the further
    columns `rank` and `n_features`. :func:`scsign.pl.clades` draws them as a tree.

    Parameters
    ----------
    data
        Counts or proportions, with a taxonomy in `var`.
    ranks
        The ranks to test. By default, all that have two or more taxa.
    groupby, reference, groups, contrasts, min_log2fc, covariates, subject, interaction, baseline, trend, pairwise
        As in :func:`scsign.tl.sign_test`.
    curve, layer, scale, mod, min_prevalence, sign, load, shift_sd, alpha, correction, rng, n_jobs, key_added
        Likewise.
    frame
        Likewise. Features that you name as the frame, such as spike-ins, do not count towards their clades.
    published
        Must be False, since there is no published form.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> adata.var["phylum"] = ["Firmicutes", "Bacteroidota", "Proteobacteria"] * 20
    >>> ss.tl.clade_test(adata, "group", reference="ctrl", groups=["high"])
    >>> table = ss.get.results(adata, "clade_test")
    """
    run(CladeTest, **locals(), missing=None)
