"""The command's work: read, test, write, and sum up."""

import re
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from anndata import AnnData
from matplotlib import pyplot

from scsign import get, io, pl, pp, tl
from scsign._cli import UsageError, community
from scsign._cli.arguments import READER, SHARED, given
from scsign._cli.folder import check_folder, staged
from scsign._cli.metadata import make_categorical, subset
from scsign._cli.saving import write_data
from scsign._cli.tables import summary, write_table
from scsign._counts.lengths import LENGTHS
from scsign._data.container import modality, modality_names
from scsign._data.exposures import screened_modalities
from scsign._data.ranking import by_evidence
from scsign._many import ANALYSES
from scsign._messages import holding_warnings, import_extra, joined, noting_warnings, warn
from scsign._report.analysis import Analysis, find_analyses
from scsign._report.render import Command, render
from scsign._types import Container
from scsign.io._files import as_path
from scsign.io._mudata import new_mudata
from scsign.io._non_features import unassigned_name
from scsign.io._table import HIGHER_RANKS

_REPORT, _TABLE, _COHORTS, _TEXT = "report.html", "results.tsv", "cohorts.tsv", "methods.txt"
_FEATURES, _EXPOSURES = "features", "exposures"


def run(options: Namespace, line: str) -> str:
    """`line` is the command as it was typed. Returns the summary for the terminal."""
    folder, key = Path(options.out).expanduser(), options.method
    named = [
        *options.table,
        *filter(None, given(options, ["metadata", "taxonomy", "gene_map", "exposure_table"]).values()),
    ]
    inputs = [path for name in named if (path := Path(name).expanduser()).exists()]
    multimodal = any(Path(name).suffix.lower() == ".h5mu" for name in options.table)
    paired = options.exposure_table is not None
    saved = "results.h5mu" if multimodal or paired else "results.h5ad"
    # Each modality has its own plots, which are named after it if there are several.
    modalities = _read_h5mu(options) if multimodal else None
    asked = screened_modalities(modalities, getattr(options, "exposures", None), getattr(options, "mod", None))
    mods = modality_names(modalities, asked) if multimodal else [_FEATURES if paired else None]
    endings = {mod: f"{suffix}.{options.plot_format}" for mod, suffix in zip(mods, _suffixes(mods), strict=True)}
    plots = {name + endings[mod]: partial(_draw, name, key=key, mod=mod) for mod in mods for name in _plots(options)}
    check_folder(folder, [_REPORT, _TABLE, saved, _TEXT, *[_COHORTS] * ("cohort" in options), *plots], inputs)

    selection = f"Only the samples with {joined(options.subset)} were analysed." * bool(options.subset)
    command = Command(key, line, selection, warnings=[], skipped=[])
    with noting_warnings(command.warnings):
        data = modalities if multimodal else _read(options)
    data, arguments = _analyse(options, data, mods)
    added, skipped = community.add_community(options, arguments, data, _with_results(data, key, mods))
    command.skipped.extend(skipped)
    for own, mod in added:
        plots |= {name + endings[mod]: partial(plot, key=own, mod=mod) for name, plot in community.PLOTS[own].items()}
    matplotlib.use("agg")
    with staged(folder, inputs) as stage:
        write_table(data, key, mods, stage / _TABLE)
        mods = _with_results(data, key, mods)
        if "cohort" in options:
            write_table(data, key, mods, stage / _COHORTS, by_cohort=True)
        for own in dict(added):
            write_table(data, own, [mod for other, mod in added if other == own], stage / community.TABLES[own])
        write_data(data, stage / saved)
        paragraphs = [get.methods_text(data, own, mod=mod) for own, mod in [*((key, mod) for mod in mods), *added]]
        (stage / _TEXT).write_text("\n\n".join(filter(None, [*paragraphs, selection])) + "\n", encoding="utf-8")
        (stage / _REPORT).write_bytes(render(_reported(data, key, mods, added), command=command))
        for file, plot in plots.items():
            if plot.keywords["mod"] in mods and (drawn := plot(data)) is not None:
                drawn.figure.savefig(stage / file, dpi=200)
                pyplot.close(drawn.figure)
        written = f"Wrote {', '.join(sorted(file.name for file in stage.iterdir()))} to {folder}"
        summaries = [*community.summaries(data, added), *(text for mod in mods for text in summary(data, key, mod))]
        return "\n".join([*summaries, written, f"Open the report in a browser: {folder / _REPORT}"])


def _with_results(data: Container, key: str, mods: list[Any]) -> list[Any]:
    """A cell type may have too few samples for every contrast."""
    return [mod for mod in mods if key in modality(data, mod).varm]


def _reported(data: Container, key: str, mods: list[Any], added: list[tuple[str, Any]]) -> list[Analysis]:
    """The run's own test, and after it those that the input held and that are still of the same table."""
    found = [own for mod in mods for own in find_analyses(data, None, mod, None) if not own.changes]
    found = [own for own in found if own.method.name not in community.TABLES or (own.key, own.mod) in added]
    return sorted(found, key=lambda own: (mods.index(own.mod), own.key != key))


def _read(options: Namespace) -> Container:
    adata = io.read(options.table, **given(options, READER))
    described = [name for name in adata.obs if name != HIGHER_RANKS and not unassigned_name(name)]
    if "metadata" not in options and not described and options.exposure_table is None:
        raise ValueError("The table does not describe its samples. Name a file that does with --metadata.")
    if options.aggregate is not None:
        adata = pp.aggregate_taxa(adata, options.aggregate, layer=vars(options).pop("layer", None))
    if options.exposure_table is None:
        return adata
    options.exposures = _EXPOSURES
    return new_mudata({_FEATURES: adata, _EXPOSURES: _read_exposures(options, adata.obs_names)})


def _read_exposures(options: Namespace, samples: pd.Index) -> AnnData:
    """The first table's samples tell which way round this one is."""
    with holding_warnings() as held:
        exposures = io.read(options.exposure_table, metadata=samples.to_frame(name="id"), **given(options, ["decimal"]))
    for message in held:
        warn(f"In --exposure-table, whose metadata is the first table's samples: {message}")
    exposures.obs = exposures.obs.drop(columns="id", errors="ignore")
    return exposures


def _read_h5mu(options: Namespace) -> Container:
    if options.table[1:] or given(options, READER) or options.aggregate or options.exposure_table:
        raise UsageError("An h5mu file is tested as it is, without other tables or options for reading.")
    return import_extra("mudata", "mudata").read_h5mu(as_path(options.table[0], "path"))


def _analyse(options: Namespace, data: Container, mods: list[Any]) -> tuple[Container, dict[str, Any]]:
    if options.subset:
        data = subset(data, mods, options.subset)
    for mod in mods if options.ignore_lengths else ():
        modality(data, mod).layers.pop(LENGTHS, None)
    for name in options.categorical:
        make_categorical(data, name)
    arguments = given(options, SHARED, ANALYSES[options.method].options())
    if options.method == "screen":  # which draws nothing at random; the seed is the null check's
        arguments.pop("rng", None)
    getattr(tl, options.method)(data, **arguments)
    for mod in _with_results(data, options.method, mods) if options.null_check else ():
        settings = given(options, ["rng", "n_jobs"])
        tl.null_check(data, options.method, mod=mod, n_permutations=options.null_check, **settings)
    return data, arguments


def _draw(name: str, data: Container, key: str, mod: str | None) -> Any:
    """The plot, or None if there is nothing to draw."""
    if name == "reference_frame" and not modality(data, mod).var[f"{key}_frame"].any():
        return None
    if name in ("trajectory", "cohorts"):
        for feature in by_evidence(get.results(data, key, mod=mod))["feature"].head(1):
            if name == "cohorts":
                return pl.forest(data, key, mod=mod, features=feature)
            return pl.trajectory(data, feature, key=key, mod=mod)
        return None
    return getattr(pl, name)(data, key, mod=mod)


def _suffixes(mods: list[Any]) -> list[str]:
    if len(mods) == 1:
        return [""]
    plain = all(re.fullmatch(r"[\w-]+", mod) for mod in mods) and len({mod.lower() for mod in mods}) == len(mods)
    return [f"_{mod if plain else number}" for number, mod in enumerate(mods, start=1)]


def _plots(options: Namespace) -> list[str]:
    further = ["trajectory"] * ("interaction" in options) + ["cohorts"] * ("cohort" in options)
    further += ["heatmap"] * isinstance(getattr(options, "groupby", None), list) + ["null_check"] * bool(
        options.null_check
    )
    return ["volcano", "forest", *ANALYSES[options.method].plots, *further]
