"""Stacked bars of the taxa at one rank."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from scsign._counts.matrices import open_table
from scsign._counts.scales import AMOUNTS
from scsign._data.container import check_unique_names, in_memory, matrix, modality
from scsign._data.profiles import profile_of
from scsign._data.raw_counts import counts_remedy
from scsign._data.sample_columns import sample_column
from scsign._design.columns import is_missing
from scsign._messages import holding_warnings
from scsign._taxonomy.taxa import assigned_ranks, checked_rank, required_taxonomy
from scsign._types import Container, Floats
from scsign.pl._canvas import LETTER, MANY_POINTS, legend_beside, panels
from scsign.pl._names import taxon_name
from scsign.pl._samples import Grouping, library_sizes
from scsign.pl._ticks import level_ticks
from scsign.pp import aggregate_taxa

# Paul Tol's muted colours and three of his light ones, in an order in which neighbours differ in lightness too.
_SHADES: tuple[str, ...] = ("#332288", "#88CCEE", "#117733", "#DDCC77", "#882255", "#44AA99")
_SHADES += ("#FFAABB", "#999933", "#AA4499", "#EE8866", "#77AADD", "#CC6677")
_OTHER = "#DDDDDD"


def composition(
    data: Container,
    groupby: str | None = None,
    *,
    rank: str | None = None,
    n_taxa: int = 10,
    samples: bool = True,
    layer: str | None = None,
    mod: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The shares of the most abundant taxa, as a stacked bar for each sample and one for each group's mean.

    It needs no test. Within a group, samples are sorted by the most abundant taxon. Every group gets the same width,
    whatever its size.

    Parameters
    ----------
    data
        Counts or proportions, with a taxonomy in `var`.
    groupby
        A column of `obs`. Samples that lack a value are left out, and a number is split at its median.
    rank
        By default the phylum or, if there are not two phyla, the highest rank below it that has two taxa.
    n_taxa
        How many taxa get a colour, at most 12. The rest, and what was filtered out earlier, are "other".
    samples
        False draws only the means.
    layer
        The layer to use instead of `X`.
    mod
        The modality of a MuData.
    ax
        Where to draw.

    Returns
    -------
    The Axes.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> adata.var["phylum"] = ["Firmicutes", "Bacteroidota", "Proteobacteria"] * 20
    >>> ax = ss.pl.composition(adata, "group")
    """
    if n_taxa not in range(1, len(_SHADES) + 1):
        raise ValueError(f"n_taxa takes a number from 1 to {len(_SHADES)}, not {n_taxa!r}. More cannot be told apart.")
    check_unique_names(adata := modality(data, mod))
    with holding_warnings():  # they are about tests
        scale = profile_of(adata, open_table(matrix(adata, layer))).scale
    if scale not in AMOUNTS:
        raise ValueError(f"The table holds {scale}, which have no shares. {counts_remedy(adata)}")
    column = pd.Series("all samples", adata.obs_names, name="")
    if groupby is not None:
        column = sample_column(data, mod, groupby, "groupby")
    grouping = Grouping.of(column[~is_missing(column)])
    return draw_composition(adata, grouping, layer, scale, rank=rank, n_taxa=int(n_taxa), samples=samples, ax=ax)


def draw_composition(
    adata: AnnData,
    grouping: Grouping,
    layer: str | None,
    scale: str,
    *,
    rank: str | None = None,
    n_taxa: int = 10,
    samples: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Of the samples that the grouping has."""
    taxonomy = required_taxonomy(in_memory(adata.var))
    telling = [own for own in assigned_ranks(taxonomy, least=2) if own != "domain"]
    highest = next(iter(telling + assigned_ranks(taxonomy)[::-1]), "phylum")
    rank = checked_rank(taxonomy, highest if rank is None else rank, "rank=")
    shares = _shares(adata, rank, layer, scale).reindex(grouping.exposure.index)
    if not (filled := shares.notna().all(axis=1).to_numpy()).any():
        raise ValueError("No sample has both a group and any reads, so there is nothing to draw.")
    shares, codes = shares[filled], grouping.codes[filled]
    # Each group counts alike, or what marks a small group would vanish among the others.
    means = shares.groupby(codes).mean().mean().sort_values(ascending=False, kind="stable")
    taxa = means.index[means > 0][:n_taxa]
    tops = np.column_stack([shares[taxa].cumsum(axis=1), np.ones(len(shares))])
    names, shades = [*(taxon_name(name, rank) for name in taxa), "other"], [*_SHADES[: len(taxa)], _OTHER]

    count = len(grouping.names)
    beside = 0.9 + LETTER * max(map(len, names))
    (ax,) = panels(ax, 1, (min(1.0 + (2.0 if samples else 0.8) * max(count, 2), 11) + beside, 4.0))
    for code in np.unique(codes):
        own = tops[codes == code]
        _stack(ax, own.mean(axis=0, keepdims=True), shades, code + (0.3 if samples else -0.4), code + 0.44)
        if samples:
            _stack(ax, own[np.argsort(-own[:, 0], kind="stable")], shades, code - 0.44, code + 0.27)
            ax.annotate("mean", (code + 0.37, 1), (0, 3), textcoords="offset points", ha="center", fontsize="x-small")
    ax.set(xlim=(-0.5, count - 0.5), ylim=(0, 1), ylabel="relative abundance")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    level_ticks(ax, grouping.names, [[f"n = {size}"] for size in np.bincount(codes, minlength=count)], taken=beside)
    ax.tick_params(axis="x", length=0)
    shown = np.flatnonzero(np.diff(tops, prepend=0).max(axis=0) > 1e-9)[::-1]  # in the order of the stack
    legend_beside(ax, [Patch(color=shades[own]) for own in shown], [names[own] for own in shown], rank)
    return ax


def _shares(adata: AnnData, rank: str, layer: str | None, scale: str) -> pd.DataFrame:
    """Samples by taxa. An empty sample has NaN."""
    summed = aggregate_taxa(adata, rank, layer=layer)
    table = open_table(summed.X)
    sizes = library_sizes(summed, None, table, scale)
    shares = table.read().toarray() / np.where(sizes > 0, sizes, np.nan)[:, None]
    return pd.DataFrame(shares, summed.obs_names, summed.var_names)


def _stack(ax: Axes, tops: Floats, shades: list[str], left: float, right: float) -> None:
    """A bar for each row. Each taxon is painted over those above it, so that no seam shows between them."""
    edges = np.linspace(left, right, len(tops) + 1)
    for top, shade in zip(tops.T[::-1], shades[::-1], strict=True):
        ax.stairs(top, edges, fill=True, color=shade, linewidth=0, rasterized=len(tops) > MANY_POINTS)
