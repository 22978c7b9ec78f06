"""Tables that list clades beside the clades that contain them, and so count each read several times."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from scsign._messages import listing, option
from scsign._taxonomy.lineage import RANKS, are_lineages, is_in_step, prefix_rank, split_lineage
from scsign._text import plain
from scsign.io._columns import whole_if_possible
from scsign.io._non_features import is_sum
from scsign.io._source import Source
from scsign.io._table import HIGHER_RANKS, Table, row_sums

PROFILE_RANKS = (*RANKS, "strain")
EVERY_ROW = "all"
RANK_OF_CODE = {rank[0].upper(): rank for rank in RANKS} | {"S1": "strain", "SUPERKINGDOM": "domain"}
RANK_OF_CODE |= {rank.upper(): rank for rank in PROFILE_RANKS}
_RANK_HEADINGS = ("rank", "taxrank", "taxonomyrank", "taxonomylvl", "taxlevel")
_ROUNDING = 1e-3
_DEEPEST = 60


def select_clades(table: Table, source: Source, *, profiled: bool) -> Table:
    """Keep one rank, or else the leaves. A profiler's table is known to be stacked, and gives its species."""
    clades = table.var.index.tolist()
    if not profiled and not any("|" in clade or ";" in clade or ".p__" in clade for clade in clades):
        return _of_mixed_ranks(table, source)
    paths = [tuple(filter(None, split_lineage(clade))) for clade in clades]
    parents = _parents(paths)
    ranks = np.array([_rank_of(path) for path in paths], dtype=object)
    ranks[(parents >= 0) & (ranks == ranks[parents])] = ""  # a kingdom within a domain
    profiled = profiled and (not clades or any(prefix_rank(path[-1]) for path in paths if path))
    if not profiled and (parents < 0).all():
        return table if are_lineages(clades) else _of_mixed_ranks(table, source)
    rank = source.take("rank")
    if rank == EVERY_ROW or not (profiled or rank or _parents_hold_children(table, parents)):
        return table
    whole = np.nan_to_num(row_sums(table.values[:, parents < 0]))
    table = replace(table, lists_found_only=True)
    if profiled or rank:
        return with_rest(one_rank(table, ranks, rank, stacked=bool((parents >= 0).any())), whole)
    strains = np.array([bool(path) and prefix_rank(path[-1]) == "strain" for path in paths]) & (parents >= 0)
    leaves = table.features(~strains & ~np.isin(np.arange(len(paths)), parents[~strains]))
    deepest = max(map(len, (path for path, strain in zip(paths, strains, strict=True) if not strain)))
    return with_rest(replace(leaves, basis={**table.basis, "depth": f"{deepest} levels"}), whole)


def one_rank(table: Table, ranks: np.ndarray, rank: str | None, *, stacked: bool = True) -> Table:
    """By default the species, or the only rank of a file that was written for one."""
    present = [name for name in PROFILE_RANKS if name in ranks]
    single = not stacked and len(present) == 1
    rank = rank or (present[0] if single else "species")
    lack = f"No clade has the rank {rank!r}. Pass {option('rank')} with one of {listing(present, 8)}."
    if single and rank not in present:
        raise ValueError(lack)
    basis = {**table.basis, "rank": rank} if present else table.basis
    return replace(table.features(ranks == rank), basis=basis, if_empty=lack if present else "It lists no clade.")


def with_rest(table: Table, whole: np.ndarray) -> Table:
    """Note in `obs` how much of each sample's classified whole the features lack."""
    rest = whole - np.nan_to_num(row_sums(table.values))
    if (rest <= (_ROUNDING * whole if (rest % 1).any() else 0)).all():
        return table
    return replace(table, obs=table.obs.assign(**{HIGHER_RANKS: whole_if_possible(np.maximum(rest, 0))}))


def _parents(paths: list[tuple[str, ...]]) -> np.ndarray:
    """The position of each clade's nearest ancestor in the table, or -1."""
    position = {path: i for i, path in enumerate(paths)}
    ancestors = ((path[:depth] for depth in reversed(range(min(len(path), _DEEPEST)))) for path in paths)
    return np.array([next((position[path] for path in own if path in position), -1) for own in ancestors], dtype=int)


def _rank_of(path: tuple[str, ...]) -> str:
    if not path or "__" in path[-1]:
        return prefix_rank(path[-1]) or "" if path else ""
    return dict(enumerate(PROFILE_RANKS, 1)).get(len(path), "") if is_in_step(path) else ""


def _parents_hold_children(table: Table, parents: np.ndarray) -> bool:
    """Tell by the sums. In other tables a short lineage has only the reads that could be placed no further."""
    children, (inner, family) = np.flatnonzero(parents >= 0), np.unique(parents[parents >= 0], return_inverse=True)
    values = sparse.csr_matrix(table.values)
    sums = values @ sparse.csr_matrix((np.ones(len(children)), (children, family)), shape=(len(parents), len(inner)))
    seen = sums.nonzero()
    if not len(seen[0]):
        return False
    below, own = (np.asarray(matrix[seen]).ravel() for matrix in (sums, values[:, inner]))
    below, own = (cells[~np.isnan(below + own)] for cells in (below, own))
    share = np.mean(own >= (1 - 10 * _ROUNDING) * below) if len(own) else 0
    equal = np.isclose(own, below, rtol=_ROUNDING, atol=0)
    proven = share >= 0.9 and is_sum(own[equal], below[equal])
    if not are_lineages(table.var.index.tolist()):  # such as a protein beside a group that holds it
        return bool(proven and equal.mean() > 0.5)
    # Only the tools that stack clades write other separators.
    if share < 0.5 or proven or ";" not in table.var.index[children[0]]:
        return bool(share >= 0.5)
    raise _ask(f"{table.var.index[inner[0]]!r} is listed beside its own clades, and the sums do not show whether it")


def _of_mixed_ranks(table: Table, source: Source) -> Table:
    """Without lineages, a column or a prefix may give each row's rank. Tools differ in what a higher taxon counts."""
    heading = next((name for name in table.var if plain(name) in _RANK_HEADINGS), None)
    if heading is None:
        ranks = np.array([_rank_of((name,)) if "__" in name else "" for name in table.var.index], dtype=object)
    else:
        ranks = np.array([RANK_OF_CODE.get(str(text).upper(), "") for text in table.var[heading]], dtype=object)
    present = [name for name in PROFILE_RANKS if name in ranks]
    if not present[1:] or (rank := source.take("rank")) == EVERY_ROW:
        return table
    if rank is not None:
        return one_rank(table, ranks, rank)
    top, *lower = (np.nan_to_num(row_sums(table.values[:, ranks == name])) for name in present)
    if heading is not None or (top >= (1 - 10 * _ROUNDING) * np.max(lower, axis=0)).all():
        raise _ask(f"The table mixes ranks, and nothing shows whether a {present[0]}")
    return table


def _ask(doubt: str) -> ValueError:
    return ValueError(
        f"{doubt} includes the reads of the taxa within it. If it does, choose a rank, as in "
        f"{option('rank', 'genus')}. If each read is in one row only, pass {option('rank', EVERY_ROW)}."
    )
