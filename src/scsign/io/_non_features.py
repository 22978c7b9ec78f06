"""Rows and columns that hold no feature and no sample: reads that nothing was found for, and totals."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np
from scipy import sparse

from scsign._messages import listing, warn
from scsign._taxonomy.lineage import are_lineages
from scsign._text import plain
from scsign.io._names import SAMPLE_VARIABLE, TOTAL, check_unique, numbered_alike
from scsign.io._source import Source
from scsign.io._table import Table

_UNASSIGNED = re.compile(
    r"(?i:(reads[ _])?un(assigned|classified|mapped|known|integrated|grouped)([ _]reads)?|not[ _]assigned|no[ _]hits?)"
    r"|-1|\*|UniRef\d+_unknown"
    r"|mapped_(unclassified|filtered)|N_(unmapped|multimapping|noFeature|ambiguous)"
    r"|__[a-z]\w+|no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique"
)
_RENAMED = {"-1": "unassigned", "*": "unmapped", "unknown": "unclassified", "reads_unmapped": "unmapped"}
_Lookup = Callable[[Collection[str]], set[str]]
_ROUNDING = 2e-3
_LEAST_DIGITS = 3.5  # that a sum must match, over all its cells, to be no accident
_MOST_SUMMARIES = 3  # that may stand between a total and the table's edge


def unassigned_name(feature: str) -> str | None:
    """The column of `obs` for a row that counts what no feature got."""
    if not _UNASSIGNED.fullmatch(feature):
        return None
    name = feature.lstrip("_")
    name = name.lower() if name.isupper() or name.istitle() else name
    return _RENAMED.get(name, name)


def without_unassigned(table: Table, *, of_any_origin: bool) -> Table:
    """Move such rows to `obs`. In a table that no known tool wrote, say so."""
    features = table.var.index.tolist()
    names = list(map(unassigned_name, features))
    if of_any_origin and any(names):
        if are_lineages(features):  # a classifier's "Unassigned" is then a taxon, like "Bacteria;Unassigned"
            names = [None if feature.istitle() else name for feature, name in zip(features, names, strict=True)]
        elif moved := [feature for feature, name in zip(features, names, strict=True) if name]:
            warn(f"Took {listing(moved)} to count reads without a feature. If it is a feature itself, rename it.")
    table = table.moving_to_obs(names)
    # CoverM's unmapped reads have a relative abundance only.
    return replace(
        table, obs=table.obs.drop(columns=[name for name in {*names} - {None} if table.obs[name].isna().all()])
    )


def without_sample_variables(table: Table) -> Table:
    """Move numbers such as the age from the abundances to `obs`."""
    moved = [name if SAMPLE_VARIABLE.fullmatch(plain(name)) else None for name in table.var.index]
    if any(moved):
        check_unique(filter(None, moved), "names")
        warn(f"Took {listing(filter(None, moved))} to describe the samples. If they are abundances, rename them.")
    return table.moving_to_obs(moved)


def without_totals(table: Table, source: Source, unassigned: np.ndarray) -> Table:
    """Leave out what is the sum of the other features, or samples. The first may include the `unassigned` reads."""
    table = _without_total(table, "features", source.taxonomy.known_ids, unassigned)
    return _without_total(table.transposed(), "samples", source.metadata.known_ids, np.zeros(1)).transposed()


def _without_total(table: Table, what: str, known_ids: _Lookup, unassigned: np.ndarray) -> Table:
    """Along the features. A total is kept as a description of the other axis."""
    names = table.var.index
    labelled = [name if TOTAL.fullmatch(name) else None for name in names]
    if any(labelled):
        warn(f"Left out the totals in {listing(filter(None, labelled))}.")
        return _without_total(table.moving_to_obs(labelled), what, known_ids, unassigned)
    if len(names) < 3:
        return table
    values, edge = table.values, range(min(_MOST_SUMMARIES + 1, len(names) - 2))
    add = (lambda own, axis: np.asarray(own.sum(axis)).ravel()) if sparse.issparse(values) else np.nansum
    # The largest may stand anywhere. Near an edge, a total may have means or shares beyond it.
    outer = [*([*range(i + 1)] for i in edge), *([*range(-1, -i - 2, -1)] for i in edge)]
    everything, largest = add(values, 1), int(add(values, 0).argmax())
    taken = [largest, *edge, *(-1 - i for i in edge)]
    some = values[:, taken].toarray() if sparse.issparse(values) else values[:, taken]
    for *beyond, own in [[largest], *outer]:
        rest = everything - np.nansum(some[:, [taken.index(i) for i in (*beyond, own)]], axis=1)
        summed = any(is_sum(some[:, taken.index(own)], rest + extra) for extra in (0, unassigned))
        if summed and not numbered_alike(names[own], names) and names[own] not in known_ids(names.tolist()):
            if beyond:
                raise ValueError(
                    f"{names[own]!r} is the sum of the {what}, without {listing(names[beyond])}. Remove all that "
                    f"are not {what}."
                )
            warn(f"Left out {names[own]!r}, which is the sum of the other {what}.")
            return table.moving_to_obs([name if name == names[own] else None for name in names])
    return table


def is_sum(total: np.ndarray, rest: np.ndarray) -> bool:
    """Whether the two agree, in more digits than they would by chance."""
    known = ~np.isnan(total) & ((total != 0) | (rest != 0))
    total, rest = total[known], rest[known]
    slack = _ROUNDING * np.abs(total) if (rest % 1).any() or (total % 1).any() else np.full(len(total), 0.5)
    if not (np.abs(total - rest) < slack).all():
        return False
    return bool(np.log10(np.abs(total) / (2 * slack)).sum() >= _LEAST_DIGITS)
