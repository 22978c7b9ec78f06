"""Tables that list clades beside the clades that contain them, and so count each read several times."""

import re
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
from scipy import sparse

from scsign._messages import listing, option, warn
from scsign._taxonomy.lineage import (
    RANKS,
    are_lineages,
    bare_name,
    is_in_step,
    prefix_rank,
    split_lineage,
    stated_lineages,
)
from scsign._text import MISSING, plain
from scsign.io._columns import whole_if_possible
from scsign.io._non_features import is_sum, unassigned_name
from scsign.io._source import Source
from scsign.io._table import HIGHER_RANKS, Table, row_sums

PROFILE_RANKS = (*RANKS, "strain")
EVERY_ROW = "all"
RANK_OF_CODE = {rank[0].upper(): rank for rank in RANKS} | {"S1": "strain", "SUPERKINGDOM": "domain"}
RANK_OF_CODE |= {rank.upper(): rank for rank in PROFILE_RANKS}
_RANK_HEADINGS = ("rank", "taxrank", "taxonomyrank", "taxonomylvl", "taxlevel")
_ROUNDING = 1e-3
_DEEPEST = 60
_MANY_PARENTS = 10  # that all hold their children are no accident
_COPY, _NOWHERE = "t__", "?"
_Path = tuple[str, ...]


class _Evidence(NamedTuple):
    """The shares of cells in which parents are at least, and exactly, the sum of their children."""

    holding: float = 0
    equal: float = 0
    proven: bool = False


def select_clades(table: Table, source: Source) -> Table:
    """Keep one rank, or else the leaves. A profiler's table is known to be stacked, and gives its species."""
    ids = table.var.index.tolist()
    spelled = table.stacked or any("|" in name or ";" in name or ".p__" in name for name in ids)
    paths = [tuple(filter(None, split_lineage(name))) for name in ids] if spelled else []
    parents = _parents(paths)
    profiled = table.stacked and (not ids or any(prefix_rank(path[-1]) for path in paths if path))
    if in_columns := not profiled and (parents < 0).all():
        parents = _parents(paths := _stated_paths(table, source))
        if (stacked := _stated_parents_hold_children(table, paths, parents)) is False:
            return table if are_lineages(ids) else _of_mixed_ranks(table, source)
    if (rank := source.take("rank")) == EVERY_ROW:
        return table
    if not (profiled or rank):
        stacked = stacked if in_columns else _parents_hold_children(table, parents)
        if stacked is None:
            parent = ids[parents[parents >= 0].min()]
            raise _ask(f"{parent!r} is listed beside its own clades, and the sums do not show whether it")
        if not stacked:
            return table
    ranks = np.array([_rank_of(path) for path in paths], dtype=object)
    ranks[(parents >= 0) & (ranks == ranks[parents])] = ""  # a kingdom within a domain
    placed = np.array([path != (_NOWHERE,) for path in paths], dtype=bool)
    if not placed.all():
        warn(f"Took {listing(table.var.index[~placed])} for unclassified, since no lineage places it among the clades.")
        table = replace(table, obs=table.moving_to_obs([None if own else "unclassified" for own in placed]).obs)
    whole = np.nan_to_num(row_sums(table.values[:, (parents < 0) & placed]))
    lower = next((name for name in ids if re.search("[pcofgst]__", name)), None) if profiled else None
    naming = {} if lower is None else {"naming": "whole lineages" if re.search("[|;]", lower) else "last names only"}
    table = replace(table, lists_found_only=True, basis={**table.basis, **naming})
    if profiled or rank:
        return with_rest(one_rank(table, ranks, rank, stacked=bool((parents >= 0).any())), whole)
    strains = np.array([bool(path) and prefix_rank(path[-1]) == "strain" for path in paths]) & (parents >= 0)
    leaves = table.features(placed & ~strains & ~np.isin(np.arange(len(paths)), parents[~strains]))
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


def _parents(paths: list[_Path]) -> np.ndarray:
    """The position of each clade's nearest ancestor in the table, or -1."""
    # A parent that was typed a little differently would be left as a leaf, and count its reads twice.
    spelling = {level: normalize("NFKC", level).casefold().rstrip(".") for level in set(chain.from_iterable(paths))}
    paths = [tuple(map(spelling.__getitem__, path)) for path in paths]
    position = {path: i for i, path in enumerate(paths)}
    ancestors = ((path[:depth] for depth in reversed(range(min(len(path), _DEEPEST)))) for path in paths)
    return np.array([next((position[path] for path in own if path in position), -1) for own in ancestors], dtype=int)


def _rank_of(path: _Path) -> str:
    if not path or "__" in path[-1]:
        return prefix_rank(path[-1]) or "" if path else ""
    return dict(enumerate(PROFILE_RANKS, 1)).get(len(path), "") if is_in_step(path) else ""


def _stated_paths(table: Table, source: Source) -> list[_Path]:
    """From the taxonomy, or else from the table's columns. Rows that repeat a lineage may be its strains."""
    described = source.taxonomy.texts_of(table.var.index.tolist())
    lineages = stated_lineages(table.var if described is None else described) or []
    if 2 * len(distinct := set(lineages)) < len(lineages):
        return []
    levels = {text: map(str.strip, split_lineage(text)) for text in distinct}
    path_of = {text: tuple(own for own in levels[text] if not _is_blank(own)) for text in distinct}
    paths = [path_of[text] or (_NOWHERE,) for text in lineages]
    if (_parents(paths) < 0).all():
        return []
    seen = set()
    for i in np.argsort(-np.nan_to_num(row_sums(table.values.T)), kind="stable"):
        paths[i] += (_COPY,) * (paths[i] in seen and paths[i] != (_NOWHERE,))
        seen.add(paths[i])
    return paths


@lru_cache(maxsize=2**16)
def _is_blank(level: str) -> bool:
    return (name := bare_name(level)).strip("_") in MISSING or bool(unassigned_name(name))


def _evidence(table: Table, parents: np.ndarray) -> _Evidence:
    children, (inner, family) = np.flatnonzero(parents >= 0), np.unique(parents[parents >= 0], return_inverse=True)
    values = sparse.csr_matrix(table.values)
    sums = values @ sparse.csr_matrix((np.ones(len(children)), (children, family)), shape=(len(parents), len(inner)))
    if not len((seen := sums.nonzero())[0]):
        return _Evidence()
    below, own = (np.asarray(matrix[seen]).ravel() for matrix in (sums, values[:, inner]))
    below, own = (cells[~np.isnan(below + own)] for cells in (below, own))
    holding, equal = own >= (1 - 10 * _ROUNDING) * below, np.isclose(own, below, rtol=_ROUNDING, atol=0)
    n = max(len(own), 1)
    share = holding.sum() / n
    return _Evidence(float(share), float(equal.sum() / n), bool(share >= 0.9 and is_sum(own[equal], below[equal])))


def _parents_hold_children(table: Table, parents: np.ndarray) -> bool | None:
    """None if that is in doubt. In other tables a short lineage has only the reads that could be placed no further."""
    evidence, ids = _evidence(table, parents), table.var.index.tolist()
    if not are_lineages(ids):  # such as a protein beside a group that holds it
        return evidence.proven and evidence.equal > 0.5
    # Only the tools that stack clades write other separators.
    if evidence.holding < 0.5 or evidence.proven or ";" not in ids[(parents >= 0).argmax()]:
        return evidence.holding >= 0.5
    return None


def _stated_parents_hold_children(table: Table, paths: list[_Path], parents: np.ndarray) -> bool | None:
    """The same beside other ids. Most such tables are of OTUs, where a short lineage is an OTU like any other."""
    if not paths or (evidence := _evidence(table, parents)).holding < 0.9:
        return False
    listed, depths = set(paths), {len(path) for path in paths if path != (_NOWHERE,) and path[-1] != _COPY}
    whole_tree = len(depths) > 2 and all(path[:-1] in listed for path in listed if len(path) > min(depths))
    many = len(set(parents)) > _MANY_PARENTS and not any(path[-1] == _COPY for path in paths)
    if evidence.proven and (evidence.equal > 0.5 or whole_tree or many):
        return True
    return None if whole_tree else False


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
