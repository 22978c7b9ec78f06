"""The command's work: read, test, write, and sum up."""

import re
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import pyplot

from scsign import get, pl, tl
from scsign._cli import community
from scsign._cli.arguments import SHARED, given
from scsign._cli.folder import check_folder, staged
from scsign._cli.preparing import prepare, selection, tested_modalities
from scsign._cli.reading import is_h5mu, read
from scsign._cli.saving import write_data
from scsign._cli.tables import summary, write_table
from scsign._data.container import modality
from scsign._data.ranking import by_evidence
from scsign._many import ANALYSES
from scsign._messages import noting_warnings
from scsign._report.analysis import Analysis, find_analyses
from scsign._report.render import Command, render
from scsign._types import Container

_REPORT, _TABLE, _COHORTS, _TEXT = "report.html", "results.tsv", "cohorts.tsv", "methods.txt"
_LONGEST_NAME = 60  # of a modality, within a file's name


def run(options: Namespace, line: str) -> str:
    """`line` is the command as it was typed. Returns the summary for the terminal."""
    folder, key = Path(options.out).expanduser(), options.method
    named = [
        *options.table,
        *filter(None, given(options, ["metadata", "taxonomy", "gene_map", "exposure_table"]).values()),
    ]
    inputs = [path for name in named if (path := Path(name).expanduser()).exists()]
    multimodal = options.cell_type or options.exposure_table or (is_h5mu(options) and not options.pseudobulk)
    saved = "results.h5mu" if multimodal else "results.h5ad"
    files = [_REPORT, _TABLE, saved, _TEXT, *[_COHORTS] * ("cohort" in options)]
    check_folder(folder, files, inputs)

    warnings: list[str] = []
    with noting_warnings(warnings):
        data, steps = prepare(options, read(options))
    # Each modality has its own plots, which are named after it if there are several. Only now are cell types known.
    mods = tested_modalities(options, data)
    endings = {mod: f"{suffix}.{options.plot_format}" for mod, suffix in zip(mods, _suffixes(mods), strict=True)}
    plots = {name + endings[mod]: partial(_draw, name, key=key, mod=mod) for mod in mods for name in _plots(options)}
    check_folder(folder, plots, inputs)

    arguments = _analyse(options, data, mods)
    added, skipped = community.add_community(options, arguments, data, _with_results(data, key, mods))
    command = Command(key, line, selection(options), " ".join(steps), warnings, skipped)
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
        (stage / _TEXT).write_text(
            "\n\n".join(filter(None, [command.preparation, *paragraphs])) + "\n", encoding="utf-8"
        )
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


def _analyse(options: Namespace, data: Container, mods: list[Any]) -> dict[str, Any]:
    arguments = given(options, SHARED, ANALYSES[options.method].options())
    if options.method == "screen":  # which draws nothing at random; the seed is the null check's
        arguments.pop("rng", None)
    getattr(tl, options.method)(data, **arguments)
    for mod in _with_results(data, options.method, mods) if options.null_check else ():
        settings = given(options, ["rng", "n_jobs"])
        tl.null_check(data, options.method, mod=mod, n_permutations=options.null_check, **settings)
    return arguments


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
    names = [re.sub(r"[^\w+-]+", "_", mod)[:_LONGEST_NAME] for mod in mods]
    distinct = len({name.lower() for name in names}) == len(names)
    return [f"_{name}" if distinct else f"_{number}_{name}" for number, name in enumerate(names, start=1)]


def _plots(options: Namespace) -> list[str]:
    further = ["trajectory"] * ("interaction" in options) + ["cohorts"] * ("cohort" in options)
    further += ["heatmap"] * isinstance(getattr(options, "groupby", None), list) + ["null_check"] * bool(
        options.null_check
    )
    return ["volcano", "forest", *ANALYSES[options.method].plots, *further]
