"""The command's work: read, test, write, and sum up."""

import re
from argparse import Namespace
from pathlib import Path
from typing import Any

import matplotlib
from anndata import AnnData
from matplotlib import pyplot

from scsign import get, io, pl, pp, tl
from scsign._cli.arguments import READER, SHARED, UsageError, given
from scsign._cli.folder import check_folder, staged
from scsign._cli.tables import summary, write_table
from scsign._data.container import modality, modality_names
from scsign._data.stored import by_evidence
from scsign._messages import import_extra
from scsign._methods import METHODS
from scsign._types import Container
from scsign.io._files import as_path

_TABLE, _TEXT = "results.tsv", "methods.txt"


def run(options: Namespace) -> str:
    """Returns the summary for the terminal."""
    folder, key = Path(options.out).expanduser(), options.method
    named = [*options.table, *given(options, ["metadata", "taxonomy"]).values()]
    inputs = [path for name in named if (path := Path(name).expanduser()).exists()]
    multimodal = any(Path(name).suffix.lower() == ".h5mu" for name in options.table)
    saved = "results.h5mu" if multimodal else "results.h5ad"
    # Each modality has its own plots, which are named after it if there are several.
    modalities = _read_h5mu(options) if multimodal else None
    mods = modality_names(modalities, getattr(options, "mod", None)) if multimodal else [None]
    plots = {
        f"{name}{suffix}.{options.plot_format}": (name, mod)
        for mod, suffix in zip(mods, _suffixes(mods), strict=True)
        for name in _plots(options)
    }
    check_folder(folder, [_TABLE, saved, _TEXT, *plots], inputs)

    data = _analyse(options, modalities if multimodal else _read(options), mods)
    matplotlib.use("agg")
    with staged(folder, inputs) as stage:
        write_table(data, key, mods, stage / _TABLE)
        (data.write_h5mu if multimodal else data.write_h5ad)(stage / saved, compression="gzip")
        paragraphs = [get.methods_text(data, key, mod=mod) for mod in mods]
        (stage / _TEXT).write_text("\n\n".join(paragraphs) + "\n", encoding="utf-8")
        for file, (name, mod) in plots.items():
            if (figure := _draw(name, data, key, mod)) is not None:
                figure.savefig(stage / file, dpi=200)
                pyplot.close(figure)
        written = f"Wrote {', '.join(sorted(file.name for file in stage.iterdir()))} to {folder}"
        return "\n".join([*(line for mod in mods for line in summary(data, key, mod)), written])


def _read(options: Namespace) -> AnnData:
    adata = io.read(options.table, **given(options, READER))
    if "metadata" not in options and adata.obs.columns.empty:
        raise ValueError("The table does not describe its samples. Name a file that does with --metadata.")
    if options.aggregate is None:
        return adata
    return pp.aggregate_taxa(adata, options.aggregate, layer=vars(options).pop("layer", None))


def _read_h5mu(options: Namespace) -> Container:
    if options.table[1:] or given(options, READER) or options.aggregate is not None:
        raise UsageError("An h5mu file is tested as it is, without other tables or options for reading.")
    return import_extra("mudata", "mudata").read_h5mu(as_path(options.table[0], "path"))


def _analyse(options: Namespace, data: Container, mods: list[Any]) -> Container:
    getattr(tl, options.method)(data, **given(options, SHARED, METHODS[options.method].options()))
    for mod in mods if options.null_check else ():
        settings = given(options, ["rng", "n_jobs"])
        tl.null_check(data, options.method, mod=mod, n_permutations=options.null_check, **settings)
    return data


def _draw(name: str, data: Container, key: str, mod: str | None) -> Any:
    """The figure, or None if there is nothing to draw."""
    if name == "reference_frame" and not modality(data, mod).var[f"{key}_frame"].any():
        return None
    if name == "trajectory":
        best = by_evidence(get.results(data, key, mod=mod))["feature"].head(1)
        return next((pl.trajectory(data, feature, key=key, mod=mod).figure for feature in best), None)
    return getattr(pl, name)(data, key, mod=mod).figure


def _suffixes(mods: list[Any]) -> list[str]:
    if len(mods) == 1:
        return [""]
    plain = all(re.fullmatch(r"[\w-]+", mod) for mod in mods) and len({mod.lower() for mod in mods}) == len(mods)
    return [f"_{mod if plain else number}" for number, mod in enumerate(mods, start=1)]


def _plots(options: Namespace) -> list[str]:
    further = ["trajectory"] * ("interaction" in options) + ["null_check"] * bool(options.null_check)
    return ["volcano", "forest", *METHODS[options.method].plots, *further]
