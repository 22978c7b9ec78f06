"""Results in the layout of scanpy's `rank_genes_groups`."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from scsign._counts import scales
from scsign._counts.blocks import map_blocks
from scsign._counts.logarithms import Logarithm
from scsign._data.container import in_memory, storable_name
from scsign._data.default_key import chosen_key
from scsign._data.ranking import nearer_bound
from scsign._data.sample_columns import sample_column
from scsign._data.storage import all_keys
from scsign._data.stored import StoredTest
from scsign._data.tables import load_results
from scsign._data.views import detach
from scsign._design.columns import exposure_codes, labels
from scsign._design.kinds import GROUPS, REST
from scsign._design.words import contrast_name
from scsign._infer.result import TESTED
from scsign._many import ANALYSES
from scsign._messages import listing, warn
from scsign._types import Container, Flags, Floats

# What stands for no comparison. scanpy's plots draw NaN as 1, or fail on it.
_NEUTRAL = {"scores": 0.0, "logfoldchanges": 0.0, "pvals": 1.0, "pvals_adj": 1.0}
_OTHERS = "not tested"


def to_rank_genes_groups(
    data: Container,
    key: str | None = None,
    *,
    mod: str | None = None,
    mirror: bool = True,
    key_added: str = "rank_genes_groups",
) -> None:
    """Export a test for scanpy's `get.rank_genes_groups_df` and its `pl.rank_genes_groups_*` plots.

    `scores` is the test statistic (W for ANCOM, which has no p-values), positive if higher in the group. As in scanpy,
    a group's list runs from what is higher in it to what is lower. It starts with the hits that have the largest sure
    rise, and ends with those that have the largest sure fall.

    `logfoldchanges` is `log2fc`. For a sign test that has none, it is the log2 ratio of the groups' mean abundances
    relative to the frame, without adjustment for covariates, and kept finite by adding half of the feature's smallest
    value to each group's sum. It is NaN for values on an unknown log scale or below zero.

    Untested features get a score and log fold change of 0, and p-values of 1. With ``reference="rest"``, each group has
    its own contrast.

    `pts` holds each group's prevalence in the test, as with scanpy's ``pts=True``, and `pts_rest` that of the other
    samples if the exported reference is ``"rest"``. They are NaN for ``"not tested"``. Both are left out, with a
    warning, if a level's name holds a slash, since such a column cannot be saved.

    Writes `uns[key_added]`. Unless the tested column is a categorical of the modality's `obs` with just the tested
    levels, it also writes those to `obs[f"{key_added}_group"]`, which scanpy then groups by. Samples of other levels
    form the group ``"not tested"``. To leave it out of the plots, subset the object to the tested levels first.

    Parameters
    ----------
    data
        The AnnData or MuData that was tested. Pass the modality itself to scanpy.
    key
        The test's `key_added`. By default the only stored result, or else ``"sign_test"``. It must compare groups
        with a reference or with the rest.
    mod
        The modality of a MuData, if several hold `key`.
    mirror
        Give every group a list, as scanpy's plots need for `values_to_plot`. The reference's is the mirror image of
        each feature's strongest contrast, with p-values multiplied by the number of contrasts. That of
        ``"not tested"`` holds no result, and starts with the features that differ least. scanpy titles all lists with
        one reference, which is then ``"rest"`` for two groups, and ``"comparator"`` for more. Pass False for scanpy's
        own layout, in which only the compared groups have lists, and titles and violins show the reference itself.
    key_added
        The name in `uns`, which scanpy takes as `key`. An earlier export there is replaced. Anything else, such as
        scanpy's own markers, is refused.

    Examples
    --------
    >>> import scanpy as sc
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.sign_test(adata, "group", reference="ctrl")
    >>> ss.tl.to_rank_genes_groups(adata)
    >>> table = sc.get.rank_genes_groups_df(adata, "high")
    >>> plot = sc.pl.rank_genes_groups_dotplot(adata, n_genes=4, dendrogram=False, return_fig=True)
    """
    key = chosen_key(data, key, mod)
    test = StoredTest.find(data, key, mod)
    adata, levels = test.adata, test.levels
    if levels is None:
        raise ValueError(f"{key!r} tests the continuous {test.params['groupby']!r}, but scanpy's layout needs groups.")
    if test.entry["design"] not in (GROUPS, REST) or test.params["interaction"] is not None:
        raise ValueError(
            f"scanpy's layout holds one comparison for each group, with a reference or the rest, and {key!r} has the "
            f"contrast {contrast_name(test.entry, 0)!r}. Read it with get.results."
        )
    if test.entry["design"] == REST:
        levels = tuple(test.entry["groups"])
    if not isinstance(key_added, str) or not key_added or "/" in key_added or key_added in all_keys(adata):
        raise ValueError(f"key_added={key_added!r} must be text without a slash, and not the key of a stored test.")
    groupby, column = test.params["groupby"], f"{key_added}_group"
    regrouped = not _holds_just(in_memory(adata.obs).get(groupby), levels)
    _check_target(test, key_added, regrouped=regrouped)

    results = load_results(adata, key)
    fields, listed = _fields(test, results), tuple(test.entry["groups"])
    if mirror and test.entry["design"] == GROUPS:
        fields, listed = _with_mirror_image(fields), levels
    keys = np.nan_to_num(fields["logfoldchanges"]), fields["scores"], fields.pop("sure"), fields.pop("called")
    order = np.lexsort(-np.array(keys))
    detach(adata)
    if regrouped:
        codes = exposure_codes(sample_column(data, test.mod, groupby, "groupby"), levels)
        others = (_OTHERS + "*" * (_OTHERS in levels),) * bool((codes < 0).any())
        levels += others  # the heat map fails on a sample without a group
        if others and mirror:
            order = np.vstack([order, np.abs(fields["scores"][0]).argsort(kind="stable")])
            fields = {name: np.pad(fields[name], [(0, 1), (0, 0)], constant_values=_NEUTRAL[name]) for name in fields}
            listed = levels
        groupby = column
        adata.obs[groupby] = pd.Categorical.from_codes(codes % len(levels), pd.Index(levels, dtype=object))
        for stale in (f"dendrogram_{groupby}", f"{groupby}_colors"):
            adata.uns.pop(stale, None)

    export = {name: _records(np.take_along_axis(values, order, axis=1), listed) for name, values in fields.items()}
    export["names"] = _records(adata.var_names.to_numpy(dtype=object)[order], listed)
    reference = test.entry["reference"]
    if mirror and test.entry["design"] == GROUPS:  # its own list would be titled "ctrl vs. ctrl"
        reference = REST if len(levels) == 2 and REST not in levels else "comparator"
    if unfit := [level for level in levels if storable_name(level) != level]:
        warn(f"pts is left out, since a column named {listing(unfit)} could not be saved. Rename the level to get it.")
    else:
        export |= _prevalences(test, results, levels, rest=reference == REST and REST not in levels)
    params = {"groupby": groupby, "reference": reference, "method": test.entry["method"], "use_raw": False}
    params |= {"layer": test.params["layer"], "corr_method": test.params["correction"]}
    wrote_column = regrouped or _wrote_column(adata.uns.get(key_added), column)
    adata.uns[key_added] = {"params": params | {"wrote_column": wrote_column}, **export}


def _check_target(test: StoredTest, key_added: str, *, regrouped: bool) -> None:
    """Refuse to replace anything but an earlier export, or a column that only repeats the tested one."""
    adata, column, tested = test.adata, f"{key_added}_group", test.params["groupby"]
    earlier = adata.uns.get(key_added)
    params = earlier.get("params") if isinstance(earlier, Mapping) else None
    if key_added in adata.uns and not (isinstance(params, Mapping) and params.get("method") in ANALYSES):
        raise _taken(key_added, f"uns[{key_added!r}]")
    if regrouped and column in adata.obs.columns and not _wrote_column(earlier, column):
        held = labels(in_memory(adata.obs)[column])
        repeats = (held == labels(sample_column(test.data, test.mod, tested, "groupby"))) | (held == _OTHERS)
        if column == tested or not (repeats | held.isna()).all():
            raise _taken(key_added, f"obs[{column!r}]")


def _taken(key_added: str, slot: str) -> ValueError:
    return ValueError(
        f"key_added={key_added!r} would overwrite {slot}, which is not known to be an earlier export. Choose another "
        "key_added, or delete that first."
    )


def _wrote_column(export: Any, column: str) -> bool:
    return export is not None and bool(export["params"].get("wrote_column", export["params"].get("groupby") == column))


def _fields(test: StoredTest, results: pd.DataFrame) -> dict[str, Floats]:
    """Each of scanpy's numbers as contrasts by features, and with their signs, the hits and their nearer bounds."""
    direction = np.sign(results["estimate"])
    results = results.assign(called=direction * results["significant"], sure=direction * nearer_bound(results))

    def wide(column: str) -> Any:
        return results[column].to_numpy().reshape(len(test.entry["groups"]), -1)

    changes = wide("log2fc")
    if np.isnan(changes).all():
        base = test.entry.get("log_base")
        changes = _log2_fold_changes(test) if base is None else wide("estimate") * np.log2(base)
    fields = {
        "scores": np.sign(wide("estimate")) * np.abs(wide("statistic")),
        "logfoldchanges": changes,
        "called": wide("called"),
        "sure": wide("sure"),
        "pvals": wide("pvalue"),
        "pvals_adj": wide("qvalue"),
    }
    return {
        name: np.where(wide("status") == TESTED, values, _NEUTRAL.get(name, 0.0)) for name, values in fields.items()
    }


def _prevalences(
    test: StoredTest, results: pd.DataFrame, levels: tuple[str, ...], *, rest: bool
) -> dict[str, pd.DataFrame]:
    """Scanpy's `pts`, and if the reference is the `rest` also `pts_rest`, as features by levels."""
    groups, features = test.entry["groups"], test.adata.var_names.rename(None)  # a level may have its name
    own, others = (
        pd.DataFrame(results[f"prevalence_{side}"].to_numpy().reshape(len(groups), -1).T, features, groups)
        for side in ("group", "reference")
    )
    if test.entry["design"] == GROUPS:
        reference = test.entry["reference"]
        own[reference], others[reference] = others[groups[0]], own[groups[0]]
    tables = {"pts": own, "pts_rest": others} if rest else {"pts": own}
    return {name: table.reindex(columns=list(levels)) for name, table in tables.items()}


def _with_mirror_image(fields: dict[str, Floats]) -> dict[str, Floats]:
    """With a first row for the reference."""
    strongest = np.abs(fields["scores"]).argmax(axis=0)[None]
    for name, values in fields.items():
        own = np.take_along_axis(values, strongest, axis=0)
        fields[name] = np.vstack([np.minimum(own * len(values), 1) if name.startswith("pvals") else -own, values])
    return fields


def _log2_fold_changes(test: StoredTest) -> Floats:
    log_base, entry = None, test.entry
    if test.entry["scale"] == scales.LOGGED and (noted := Logarithm.noted_in(test.adata.uns)) is not None:
        log_base = noted.base
    elif test.entry["scale"] in (scales.LOGGED, scales.UNSURE, scales.SIGNED):
        warn(f"The table holds {test.entry['scale']}, which give no fold change, so logfoldchanges is NaN.")
        return np.full((len(entry["groups"]), test.adata.n_vars), np.nan)
    codes = exposure_codes(test.exposure, entry["levels"])
    in_group = np.array([codes == entry["levels"].index(group) for group in entry["groups"]])
    sides = np.array([in_group, ~in_group if entry["design"] == REST else np.broadcast_to(codes == 0, in_group.shape)])
    if not sides.any(axis=2).all():
        raise ValueError(f"A group of {test.key!r} has no samples left. Export before subsetting, or test again.")
    compare = partial(
        _compare_means,
        sides=sides,
        omit=test.params.get("missing") == "omit",
        level=test.frame_level(),
        log_base=log_base,
    )
    return np.hstack(list(map_blocks(compare, test.table(), n_jobs=None)))


def _compare_means(
    block: csc_array, *, sides: Flags, omit: bool, level: Floats | None, log_base: float | None
) -> Floats:
    """`sides` flags the samples of each contrast's group, and then of its reference."""
    ratios = block.toarray() if log_base is None else np.expm1(block.toarray() * np.log(log_base))
    if level is not None:
        ratios /= level[:, None]
    sizes = sides @ np.where(np.isnan(ratios) & omit, 0, 1)
    ratios = np.nan_to_num(ratios)
    smallest = ratios.min(axis=0, where=ratios > 0, initial=ratios.max() or 1)
    means = (sides @ ratios + smallest / 2) / np.maximum(sizes, 1)
    return np.log2(means[0] / means[1])


def _holds_just(column: pd.Series | None, levels: tuple[str, ...]) -> bool:
    if column is None or column.dtype != "category" or column.hasnans:
        return False
    return set(column.cat.categories) == set(levels)


def _records(values: np.ndarray, levels: tuple[str, ...]) -> np.recarray:
    return np.rec.fromarrays(list(values), dtype=[(level, values.dtype) for level in levels])
