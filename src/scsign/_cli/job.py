"""The command's work: read, test, write, and sum up."""

import re
from argparse import Namespace
from pathlib import Path

import matplotlib
import pandas as pd
from anndata import AnnData
from matplotlib import pyplot

from scsign import get, io, pl, pp, tl
from scsign._cli.arguments import READER, SHARED, given
from scsign._cli.folder import check_folder, staged
from scsign._data.stored import by_evidence
from scsign._methods import METHODS
from scsign.io._lineage import RANKS
from scsign.pl._contrasts import contrasts, evidence
from scsign.pl._names import feature_names

_TABLE, _OBJECT, _TEXT = "results.tsv", "results.h5ad", "methods.txt"
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
_LISTED = 5


def run(options: Namespace) -> str:
    """Returns the summary for the terminal."""
    folder, key = Path(options.out).expanduser(), options.method
    named = [*options.table, *given(options, ["metadata", "taxonomy"]).values()]
    inputs = [path for name in named if (path := Path(name).expanduser()).exists()]
    plots = {f"{name}.{options.plot_format}": name for name in _plots(options)}
    check_folder(folder, [_TABLE, _OBJECT, _TEXT, *plots], inputs)

    adata = _analyse(options)
    matplotlib.use("agg")
    with staged(folder, inputs) as stage:
        _write_table(adata, key, stage / _TABLE)
        adata.write_h5ad(stage / _OBJECT, compression="gzip")
        (stage / _TEXT).write_text(get.methods_text(adata, key) + "\n", encoding="utf-8")
        for file, name in plots.items():
            if name != "reference_frame" or adata.var[f"{key}_frame"].any():
                figure = getattr(pl, name)(adata, key).figure
                figure.savefig(stage / file, dpi=200)
                pyplot.close(figure)
        written = f"Wrote {', '.join(sorted(file.name for file in stage.iterdir()))} to {folder}"
        return "\n".join([*_summary(adata, key), written])


def _analyse(options: Namespace) -> AnnData:
    adata, arguments = (
        io.read(options.table, **given(options, READER)),
        given(options, SHARED, METHODS[options.method].options()),
    )
    if "metadata" not in options and adata.obs.columns.empty:
        raise ValueError("The table does not describe its samples. Name a file that does with --metadata.")
    if options.aggregate is not None:
        adata = pp.aggregate_taxa(adata, options.aggregate, layer=arguments.pop("layer", None))
    getattr(tl, options.method)(adata, **arguments)
    if options.null_check:
        tl.null_check(adata, options.method, n_permutations=options.null_check, **given(options, ["rng", "n_jobs"]))
    return adata


def _plots(options: Namespace) -> list[str]:
    return ["volcano", "forest", *METHODS[options.method].plots] + ["null_check"] * bool(options.null_check)


def _write_table(adata: AnnData, key: str, file: Path) -> None:
    """Contrast by contrast, the largest sure changes first, with their taxonomy."""
    parts = [
        pd.concat([ranked := by_evidence(table), table.drop(ranked.index)])
        for _, table in get.results(adata, key).groupby("group", sort=False)
    ]
    table = pd.concat(parts).join(adata.var[[rank for rank in RANKS if rank in adata.var.columns]], on="feature")
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].astype(object).map(_as_text, na_action="ignore")
    table.to_csv(file, sep="\t", index=False, lineterminator="\n")


def _as_text(value: object) -> str:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    text = str(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _summary(adata: AnnData, key: str) -> list[str]:
    found = contrasts(adata, key, None, None)
    entry = found[0].entry
    adjusted = f", adjusted for {', '.join(entry['params']['covariates'])}" * bool(entry["params"]["covariates"])
    place = "at" if entry["continuous"] else "in"
    lines = [f"{key} on {sum(entry['group_sizes']):,} samples and {adata.n_vars:,} features{adjusted}"]
    for contrast in found:
        lines.append(f"{contrast.title}: {contrast.outcome}")
        hits = contrast.results[contrast.results["significant"]].head(_LISTED)
        names = feature_names(adata, hits["feature"].tolist(), None)
        for name, (_, hit) in zip(names, hits.iterrows(), strict=True):
            effect = (
                f"{contrast.effect_name} {hit[contrast.effect_columns[0]]:+.3g}" + " per unit" * entry["continuous"]
            )
            lines.append(
                f"  {name:{max(map(len, names))}}  higher {place} {hit['higher_in']}, {effect}, {evidence(hit)}"
            )
        if check := entry.get("null_check"):
            runs = sum(run[contrast.index] > 0 for run in check["hits"])
            lines.append(f"  With permuted labels, {runs} of {check['n_permutations']} runs had a hit.")
    return lines
