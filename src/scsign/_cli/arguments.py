"""The command's options. Each method brings its own."""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from scsign import __version__
from scsign._cli import UsageError
from scsign._counts.scales import DECLARED
from scsign._design.contrasts import as_rows, read_contrasts
from scsign._design.kinds import ARGUMENTS
from scsign._many import ANALYSES
from scsign._many.meta import MetaAnalysis
from scsign._many.screen import Screen
from scsign._messages import flag, joined
from scsign._methods.base import FEATURES
from scsign._types import as_list

# Each is passed on under its own name, and only if it is given, so that the library's defaults are the only ones.
READER: dict[str, dict[str, Any]] = {
    "metadata": {"metavar": "FILE", "help": "describes the samples; an h5ad or BIOM table may bring its own"},
    "metadata_sheet": {"metavar": "SHEET", "help": "its sheet (default: the one that holds the samples' ids)"},
    "id_column": {"metavar": "COLUMN", "help": "its column of sample ids (default: the one that matches the table)"},
    "taxonomy": {"metavar": "FILE", "help": "the features' lineages"},
    "lineage_ranks": {"metavar": "RANK", "nargs": "+", "help": "each level's rank, if they are not the usual seven"},
    "gene_map": {"metavar": "FILE", "help": "each transcript's gene; the transcripts are summed to genes"},
    "samples_in": {"choices": ("rows", "columns"), "help": "if neither the table nor the metadata settles it"},
    "rank": {"help": "the rank to read from a table that lists several (default: species, or the leaves)"},
    "label": {"help": "the label to read from a mothur shared file"},
    "strata": {"action": "store_true", "help": "read HUMAnN's rows for single taxa"},
    "strand": {"choices": ("unstranded", "forward", "reverse"), "help": "the column to read from STAR's counts"},
    "measure": {"metavar": "NAME", "help": "the values to read from a file with several for each sample"},
    "sheet": {"help": "the sheet to read from the table's workbook"},
    "r_object": {"metavar": "NAME", "help": "the object to read from an R workspace (default: its only study)"},
    "long_columns": {
        "metavar": ("SAMPLE", "FEATURE", "VALUE"),
        "nargs": 3,
        "help": "the columns of a table with a row for each sample and feature, if its headings do not show them",
    },
    "unlisted": {"choices": ("zero", "missing"), "help": "what the pairs are that such a table does not list"},
    "decimal": {"choices": (".", ","), "metavar": "MARK", "help": "'.' or ',', if numbers could be read both ways"},
}
SHARED: dict[str, dict[str, Any]] = {
    "groupby": {
        "metavar": "COLUMN",
        "nargs": "+",
        "help": "the column to test, of levels or numbers, or several (required, but for a screen)",
    },
    **ARGUMENTS,
    "layer": {"help": "the layer of an h5ad that holds the counts"},
    "scale": {"choices": DECLARED, "help": "what the table holds, if its values do not settle that"},
    "mod": {"nargs": "+", "help": "the modalities of an h5mu, or the cell types, to test"},
    "min_prevalence": {"metavar": "SHARE", "type": float, "help": "rarer features are not tested (default: 0.05)"},
    "published": {"action": "store_true", "help": "give the original's numbers instead of the safer defaults"},
    "alpha": {"type": float, "help": "the level for q-values (default: 0.05)"},
    "correction": {"metavar": "NAME", "help": "benjamini-hochberg, benjamini-yekutieli, holm or bonferroni"},
    "rng": {"metavar": "SEED", "type": int, "help": "seeds what is random (default: 0)"},
    "n_jobs": {"metavar": "N", "type": int, "help": "threads (default: all cores)"},
}
_NOT_SCREENED = (
    "groupby",
    *(name for name in ARGUMENTS if name not in ("reference", "covariates", "subject")),
    "published",
)
_BEFORE_TABLE = ("exclude", "pseudobulk", "subset", "categorical", "mod", "covariates", "subject")
_METHODS = {name: method for name, method in ANALYSES.items() if method.tested == FEATURES}
_EXAMPLE = Path(__file__).parents[1] / "datasets" / "example_study"


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message.rstrip('.')}. See scsign --help.")


def parse(argv: Sequence[str] | None) -> Namespace:
    """Options that are not given are absent from the result, unless they are the command's own."""
    parser = _parser()
    options = parser.parse_args(argv)
    _read_question(parser, options)
    _recover_table(options)
    if options.example:
        if options.table or "metadata" in options:
            parser.error("--example brings its own table and metadata")
        options.table, options.metadata = [_EXAMPLE / "counts.csv"], _EXAMPLE / "obs.csv"
        if options.method != Screen.name and vars(options).setdefault("groupby", "group") == "group":
            baseline = {} if "contrasts" in options else {"reference": "ctrl"}
            options = Namespace(**{**baseline, "covariates": ["age", "sex"], **vars(options)})
    if not options.table:
        parser.error("Name a table as the first argument, or try --example")
    for takers, own in _own_options().items():
        if options.method not in takers and (foreign := given(options, own)):
            parser.error(f"Only --method {' or '.join(takers)} takes {', '.join(map(flag, foreign))}")
    _check_question(parser, options)
    if malformed := [condition for condition in options.subset if "=" not in condition]:
        parser.error(f"--subset takes COLUMN=LEVEL or COLUMN!=LEVEL, not {malformed[0]!r}")
    for name in ("cell_type", "min_cells"):
        if getattr(options, name, None) is not None and not options.pseudobulk:
            parser.error(f"{flag(name)} needs --pseudobulk, with the column that names each cell's sample")
    if options.cell_type and options.exposure_table:
        parser.error("--exposure-table takes no --cell-type. Pick one type of cells with --subset")
    for name in ("null_check", "rng", "min_cells"):
        if getattr(options, name, 0) < 0:
            parser.error(f"{flag(name)} cannot be negative")
    for name, value in given(options, ANALYSES[options.method].options()).items():
        if isinstance(value, list) and len(value) == 1:  # a rule, as opposed to a list of features
            setattr(options, name, value[0])
    return options


def _read_question(parser: ArgumentParser, options: Namespace) -> None:
    """Turn the words of --groupby, --reference and --contrasts into their arguments."""
    for name, words in given(options, ["groupby", "reference"]).items():
        _take_back_files(options, words)
        setattr(options, name, words if words[1:] else words[0])
    columns = as_list(getattr(options, "groupby", None))
    if "reference" in options and columns[1:]:
        words = as_list(options.reference)
        options.reference = {
            name: word.removeprefix(f"{name}=") for word in words for name in columns if word.startswith(f"{name}=")
        }
        if len(options.reference) != len(words):
            parser.error(f"With several columns, --reference takes COLUMN=LEVEL for each, as in {columns[0]}=LEVEL")
    elif columns and isinstance(getattr(options, "reference", None), list):
        parser.error("--reference takes one level for one column")
    if "contrasts" in options:
        options.contrasts = [row for words in options.contrasts for row in _contrast_rows(words)]


def _recover_table(options: Namespace) -> None:
    """If no table was named, an option that takes several words may have taken it."""
    if not options.table:
        for words in given(options, _BEFORE_TABLE).values():
            _take_back_files(options, words)


def _take_back_files(options: Namespace, words: list[str]) -> None:
    """The table may come last, after an option's own words."""
    while words[1:] and not options.example and Path(words[-1]).is_file():
        options.table.insert(0, words.pop())


def _contrast_rows(words: list[str]) -> list[list[str]]:
    """As a test stores them. Words that are neither one pair nor a name with weights are refused."""
    if len(words) == 2:
        return as_rows(read_contrasts([words]))
    name, *terms = words
    named = "=" not in name and all("=" in term for term in terms)
    return as_rows(read_contrasts([[name, *term.rsplit("=", 1)] for term in terms] if named else []))


def _check_question(parser: ArgumentParser, options: Namespace) -> None:
    if options.method == MetaAnalysis.name and "cohort" not in options:
        parser.error("Name the column that tells the studies apart with --cohort")
    if options.method != Screen.name:
        if options.exposure_table is not None:
            parser.error("Only --method screen takes --exposure-table")
        if "groupby" not in options:
            parser.error("Name the column to test with --groupby")
        return
    if foreign := given(options, _NOT_SCREENED):
        parser.error(f"--method screen does not take {', '.join(map(flag, foreign))}. Its columns go in --exposures")
    if ("exposures" in options) == (options.exposure_table is not None):
        parser.error("Name what to screen with either --exposures or --exposure-table")


def given(options: Namespace, *groups: Any) -> dict[str, Any]:
    """The keyword arguments that the user set, among some groups of names."""
    return {name: getattr(options, name) for group in groups for name in group if name in options}


def _own_options() -> dict[tuple[str, ...], dict[str, Any]]:
    """The options that not all methods have, by the names of those that do."""
    found: dict[tuple[str, ...], dict[str, Any]] = {}
    for method in _METHODS.values():
        for name, settings in method.options().items():
            takers = tuple(other.name for other in _METHODS.values() if name in other.options())
            found.setdefault(takers, {})[name] = settings
    return found


def _parsing(settings: Mapping[str, Any]) -> dict[str, Any]:
    """From the description of an option to the arguments of argparse."""
    if settings.get("type") is bool:
        return {"help": settings["help"], "action": BooleanOptionalAction}
    return {"action": "extend" if "nargs" in settings else "store", **settings}


def _add_list(group: Any, name: str, metavar: str, text: str) -> None:
    """An option of the command's own that takes several words, and may be repeated."""
    group.add_argument(name, default=[], **_parsing({"metavar": metavar, "nargs": "+", "help": text}))


def _parser() -> ArgumentParser:
    parser = _Parser(
        prog="scsign",
        usage="scsign TABLE --metadata FILE --groupby COLUMN [options]\n       scsign --example [options]",
        description="Test which taxa, genes or metabolites differ between samples.",
        allow_abbrev=False,
    )
    parser.add_argument("table", nargs="*", metavar="TABLE", help="the abundances, or several files of samples")
    parser.add_argument("--example", action="store_true", help="analyse the bundled synthetic study")
    parser.add_argument("--version", action="version", version=f"scsign {__version__}")
    reader, steps, test, output = map(parser.add_argument_group, ("input", "before the test", "test", "output"))
    test.add_argument("--method", choices=sorted(_METHODS), default="sign_test", help="(default: sign_test)")
    groups: list[tuple[Any, Mapping[str, Any]]] = [(reader, READER), (test, SHARED)]
    groups += [(parser.add_argument_group(f"{joined(takers)} only"), own) for takers, own in _own_options().items()]
    for group, arguments in groups:
        for name, settings in arguments.items():
            group.add_argument(flag(name), default=SUPPRESS, **_parsing(settings))
    _add_list(
        steps,
        "--exclude",
        "NAME",
        "drop features by their id or a taxon, such as Chloroplast, and their reads from the totals",
    )
    steps.add_argument("--aggregate", metavar="RANK", help="sum the features to a rank, such as genus")
    _add_list(steps, "--subset", "COLUMN=LEVEL", "keep only these samples or cells, as in site=gut,stool or visit!=3")
    _add_list(steps, "--pseudobulk", "COLUMN", "sum single cells into the samples that these columns name")
    steps.add_argument("--cell-type", metavar="COLUMN", help="sum and test each of these types of cells apart")
    steps.add_argument("--min-cells", metavar="N", type=int, default=SUPPRESS, help="the least in a sum (default: 10)")
    steps.add_argument(
        "--filter-expression", action="store_true", help="drop genes with low counts, as edgeR's filterByExpr does"
    )
    _add_list(reader, "--categorical", "COLUMN", "columns whose numbers are only labels, such as those of batches")
    reader.add_argument(
        "--ignore-lengths", action="store_true", help="do not correct for effective lengths, as 3' tag libraries need"
    )
    reader.add_argument(
        "--exposure-table", metavar="FILE", help="a second table, whose features a screen tests against"
    )
    test.add_argument("--null-check", metavar="N", type=int, default=0, help="also rerun on N permutations of labels")
    test.add_argument(
        "--no-community",
        dest="community",
        action="store_false",
        help="for a table with a taxonomy, do not test the whole community and every rank too",
    )
    output.add_argument("--out", metavar="FOLDER", default="scsign-results", help="(default: scsign-results)")
    output.add_argument("--plot-format", choices=("png", "pdf", "svg"), default="png", help="(default: png)")
    return parser
