"""The steps between reading and testing, and a sentence on each for the methods."""

from argparse import Namespace
from typing import Any

from anndata import AnnData

from scsign import pp
from scsign._cli.arguments import given
from scsign._cli.metadata import make_categorical, subset
from scsign._cli.reading import with_exposures
from scsign._counts.expression import LEAST_COUNT, LEAST_TOTAL
from scsign._counts.lengths import LENGTHS
from scsign._data.container import is_mudata, modality, modality_names, obs_column
from scsign._data.exposures import screened_modalities
from scsign._data.sample_columns import sample_column
from scsign._design.checks import MIN_GROUP_SIZE
from scsign._design.columns import is_number, labels, levels_of
from scsign._messages import counted, joined
from scsign._types import Container, as_list
from scsign.io._mudata import new_mudata
from scsign.pp._filter_features import forms_groups


def prepare(options: Namespace, data: Container) -> tuple[Container, list[str]]:
    """What is to be tested, and how it came about. A step that sums `--layer` into `X` takes that option away."""
    steps: list[str] = []
    if options.pseudobulk:
        data.obs_names_make_unique()  # barcodes recur between libraries, and --subset goes by name
    if options.exclude:
        data = _exclude(options, data, steps)
    if options.aggregate is not None:
        n_features, data = data.n_vars, pp.aggregate_taxa(data, options.aggregate, layer=_take_layer(options))
        steps.append(f"The {n_features:,} features were summed to {data.n_vars:,} taxa by {options.aggregate.lower()}.")
    if options.pseudobulk:
        data = _pseudobulk(options, _select(options, data, steps), steps)
    if options.exposure_table is not None:
        data = with_exposures(options, data)
    if not options.pseudobulk:
        data = _select(options, data, steps)
    if options.filter_expression:
        data = _filter_expression(options, data, steps)
    return data, steps


def tested_modalities(options: Namespace, data: Container) -> list[Any]:
    """`[None]` for an AnnData, such as the cells among whose types --mod will pick."""
    if not is_mudata(data):
        return [None]
    asked = screened_modalities(data, getattr(options, "exposures", None), getattr(options, "mod", None))
    return [mod or next(iter(data.mod)) for mod in modality_names(data, asked)]


def selection(options: Namespace) -> str:
    """The sentence on --subset, if it was given."""
    rows = "cells" if options.pseudobulk else "samples"
    return f"Only the {rows} with {joined(options.subset)} were analysed." * bool(options.subset)


def _take_layer(options: Namespace) -> str | None:
    return vars(options).pop("layer", None)


def _select(options: Namespace, data: Container, steps: list[str]) -> Container:
    mods = tested_modalities(options, data)
    if options.subset:
        data = subset(data, mods, options.subset)
        steps.append(selection(options))
    for mod in mods if options.ignore_lengths else ():
        modality(data, mod).layers.pop(LENGTHS, None)
    for name in options.categorical:
        make_categorical(data, name)
    return data


def _exclude(options: Namespace, data: Container, steps: list[str]) -> Container:
    data, sizes = _filtered(options, data, exclude=options.exclude, min_prevalence=0)
    tally = joined([f"{before - after:,} of {before:,}{place}" for place, before, after in sizes])
    steps.append(
        f"The features that matched {joined(options.exclude)} by id or taxon were excluded ({tally}), and did not "
        "count toward the samples' totals."
    )
    return data


def _pseudobulk(options: Namespace, cells: AnnData, steps: list[str]) -> Container:
    sample = [_stored_name(cells, name, "pseudobulk") for name in dict.fromkeys(options.pseudobulk)]
    cell_type = options.cell_type and _stored_name(cells, options.cell_type, "cell_type")
    groupby, settings = _splitting_column(options, cells, sample), given(options, ["min_cells"])
    bulk = pp.pseudobulk(cells, sample, cell_type=cell_type, groupby=groupby, layer=_take_layer(options), **settings)

    steps.append(_summing_in_words(cells, list(bulk.mod.values()) if cell_type else [bulk], grouped=bool(groupby)))
    return bulk


def _summing_in_words(cells: AnnData, parts: list[AnnData], *, grouped: bool) -> str:
    record = parts[0].uns["pseudobulk"]
    cell_type, n_left_out = record["cell_type"], len(record["left_out"])
    keys = [*record["sample"], *as_list(record["split_by"]), *as_list(cell_type)]
    needs = f"Each sum had to hold at least {counted(record['min_cells'], 'cell')}"
    left_out = f"{counted(n_left_out, 'sum')} {'was' if n_left_out == 1 else 'were'}" if n_left_out else "none was"
    types = lost = ""
    if cell_type:
        needs += f", and each cell type had to have {MIN_GROUP_SIZE} such sums in at least two groups" * grouped
        kept = {level for part in parts for level in levels_of(part.obs[cell_type])}
        lost = joined([level for level in levels_of(cells.obs[cell_type]) if level not in kept])
        types = f" of {counted(len(parts), 'cell type')}"
    n_cells, n_sums = sum(part.obs["n_cells"].sum() for part in parts), sum(part.n_obs for part in parts)
    return (
        f"The counts of {cells.n_obs:,} cells were summed by {joined(keys)}. {needs}; {left_out} left out"
        f"{f', among them all those of {lost}' * bool(lost)}. This gave {n_sums:,} pseudobulk samples{types}, "
        f"which held {n_cells:,} cells."
    )


def _stored_name(cells: AnnData, name: str, argument: str) -> str:
    """The readers change names that an h5ad cannot hold. An unknown column is refused under its option's name."""
    sample_column(cells, None, name, argument)
    return name if (column := obs_column(cells, name)) is None else str(column.name)


def _splitting_column(options: Namespace, cells: AnnData, sample: list[str]) -> str | None:
    """The first tested column, unless it is a measure of samples such as age, which has no groups to fill."""
    if "groupby" not in options:
        return None
    name = _stored_name(cells, as_list(options.groupby)[0], "groupby")
    if name not in cells.obs:  # a combination, as in a:b
        return None
    column = cells.obs[name]
    varies = column.groupby([cells.obs[key] for key in sample], observed=True).nunique().max() > 1
    return name if varies or not is_number(column) or column.nunique() <= 2 else None


def _filter_expression(options: Namespace, data: Container, steps: list[str]) -> Container:
    groupby = _filtering_column(options, data)
    data, sizes = _filtered(options, data, groupby=groupby, min_count=LEAST_COUNT)
    groups = "with all samples as one group" if groupby is None else f"with the samples grouped by {groupby}"
    tally = joined([f"{after:,} of {before:,} genes{place}" for place, before, after in sizes])
    steps.append(
        "Genes with low counts were removed by the rule of edgeR's filterByExpr (Chen, Lun and Smyth 2016, "
        f"F1000Research 5:1438), {groups}, a minimum count of {LEAST_COUNT} and a minimum total of {LEAST_TOTAL}. "
        f"This kept {tally}."
    )
    return data


def _filtering_column(options: Namespace, data: Container) -> str | None:
    """Of the tested columns that form groups, that with the smallest, so that no column loses genes to another."""
    smallest = {}
    for name in as_list(getattr(options, "groupby", None)):
        columns = [sample_column(data, mod, name, "groupby") for mod in tested_modalities(options, data)]
        if all(map(forms_groups, columns)):
            smallest[name] = min(labels(column).value_counts().min() for column in columns)
    return min(smallest, key=smallest.__getitem__, default=None)


def _filtered(options: Namespace, data: Container, **rule: Any) -> tuple[Container, list[tuple[str, int, int]]]:
    """Filter what is tested. Gives the words for each modality too, and its number of features before and after."""
    rule |= given(options, ["layer"])
    if not is_mudata(data):
        kept = pp.filter_features(data, **rule)
        return kept, [("", data.n_vars, kept.n_vars)]
    mods = tested_modalities(options, data)
    parts = pp.filter_features(data, mod=mods, **rule).mod
    sizes = [(f" in {mod}" * (options.exposure_table is None), data[mod].n_vars, parts[mod].n_vars) for mod in mods]
    # The other modalities stay whole, since they may hold exposures or covariates.
    combined = new_mudata({**data.mod, **parts}, axis=data.axis)
    combined.obs, combined.uns = data.obs.loc[combined.obs_names], data.uns
    return combined, sizes
