"""The command's options, and the library's messages put in their spelling."""

import re
import shlex
from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from scsign import __version__

# Each is passed on under its own name, and only if it is given, so that the library's defaults are the only ones.
READER: dict[str, dict[str, Any]] = {
    "metadata": {"metavar": "FILE", "help": "describes the samples; an h5ad or BIOM table may bring its own"},
    "taxonomy": {"metavar": "FILE", "help": "the features' lineages"},
    "samples_in": {"choices": ("rows", "columns"), "help": "if neither the table nor the metadata settles it"},
    "rank": {"help": "the rank to read from a MetaPhlAn profile (default: species)"},
    "label": {"help": "the label to read from a mothur shared file"},
    "sheet": {"help": "the sheet to read from a workbook"},
    "decimal": {"choices": (".", ","), "metavar": "MARK", "help": "'.' or ',', if numbers could be read both ways"},
}
SHARED: dict[str, dict[str, Any]] = {
    "groupby": {"metavar": "COLUMN", "help": "the column to test: levels, or a number (required)"},
    "reference": {"metavar": "LEVEL", "help": "the baseline; needed if there are more than two levels"},
    "groups": {"metavar": "LEVEL", "nargs": "+", "action": "extend", "help": "the levels to compare with it"},
    "covariates": {"metavar": "COLUMN", "nargs": "+", "action": "extend", "help": "columns to adjust for"},
    "subject": {"metavar": "COLUMN", "help": "names paired or repeated samples"},
    "layer": {"help": "the layer of an h5ad that holds the counts"},
    "min_prevalence": {"metavar": "SHARE", "type": float, "help": "rarer features are not tested (default: 0.05)"},
    "published": {"action": "store_true", "help": "give the original's numbers instead of the safer defaults"},
    "alpha": {"type": float, "help": "the level for q-values (default: 0.05)"},
    "correction": {"metavar": "NAME", "help": "benjamini-hochberg, benjamini-yekutieli, holm or bonferroni"},
    "rng": {"metavar": "SEED", "type": int, "help": "seeds what is random (default: 0)"},
    "n_jobs": {"metavar": "N", "type": int, "help": "threads (default: all cores)"},
}
SIGN_TEST: dict[str, dict[str, Any]] = {
    "sign": {"choices": ("r", "s"), "help": "ranks or signs (default: r)"},
    "estimator": {"choices": ("conditional", "marginal", "ri"), "help": "(default: conditional)"},
    "frame": {"nargs": "+", "action": "extend", "help": "stable, rionorm2, total, none, or the names of features"},
    "load": {"metavar": "COLUMN", "help": "each sample's measured load, to test absolute abundance"},
    "shift_sd": {"metavar": "SD", "type": float, "help": "the stable frame's prior, in natural logs (default: 0.35)"},
    "latent_factors": {"action": BooleanOptionalAction, "help": "remove variation that features share (default: no)"},
    "n_bootstrap": {"metavar": "N", "type": int, "help": "bootstrap samples for the published S-sign ri"},
}
_EXAMPLE = Path(__file__).parents[1] / "datasets" / "example_study"
_QUOTED = r"""(?<!\w)(?:'[^']*'|"[^"]*")"""
_ARGUMENTS = "|".join([*READER, *SHARED, *SIGN_TEST])
_PHRASES = {
    "pp.aggregate_taxa": "--aggregate",
    " to io.read": "",
    "published=True": "--published",
    "Use published=False": "Leave out --published",
    "use published=False": "leave out --published",
    "needs published=False": "cannot go with --published",
    "use sign_test": "use --method sign_test",
    "a column of obs": "a column of the metadata",
    "path=": "",
    "obs['library_size']": "The column 'library_size'",
    "var holds no taxonomy": "The table holds no taxonomy",
    ", or pass a data frame that is indexed by it": "",
    "Read it with mudata.read_h5mu": "Save the modality to test as an h5ad file",
    "Set cutoff=0.7": "Leave out --published",
    "X holds": "The table holds",
}
# Phrases that vary with the user's names. The rank of pp.aggregate_taxa is not the command's --rank.
_CODE = {
    r"with obs\[.*?\] = pandas\.to_numeric\(.*?, errors='coerce'\)": "in the metadata",
    r", or add columns such as var\['\w+'\]": "",
    r"(?<=No feature is assigned at )rank=": "--aggregate ",
    r"^rank=(?='[^']*' is not known\. Choose from [^.]*'species'\.)": "--aggregate ",
}


class UsageError(ValueError):
    """The command line itself is wrong."""


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message.rstrip('.')}. See scsign --help.")


def parse(argv: Sequence[str] | None) -> Namespace:
    """Options that are not given are absent from the result, unless they are the command's own."""
    parser = _parser()
    options = parser.parse_args(argv)
    if options.example:
        if options.table or "metadata" in options:
            parser.error("--example brings its own table and metadata")
        options.table, options.metadata = [_EXAMPLE / "counts.csv"], _EXAMPLE / "obs.csv"
        if vars(options).setdefault("groupby", "group") == "group":
            options = Namespace(**{"reference": "ctrl", "covariates": ["age", "sex"], **vars(options)})
    if not options.table:
        parser.error("Name a table as the first argument, or try --example")
    if "groupby" not in options:
        parser.error("Name the column to test with --groupby")
    own = [_flag(name) for name in given(options, SIGN_TEST)]
    if own and options.method != "sign_test":
        parser.error(f"Only --method sign_test takes {', '.join(own)}")
    for name in ("null_check", "rng"):
        if getattr(options, name, 0) < 0:
            parser.error(f"{_flag(name)} cannot be negative")
    if len(getattr(options, "frame", ())) == 1:
        options.frame = options.frame[0]
    return options


def given(options: Namespace, *groups: Any) -> dict[str, Any]:
    """The keyword arguments that the user set, among some groups of names."""
    return {name: getattr(options, name) for group in groups for name in group if name in options}


def in_command_spelling(message: str) -> str:
    """Turn `reference='a'` into `--reference a`. Quoted names are the user's, and stay as they are."""

    def respell(match: re.Match[str]) -> str:
        if name := match["name"] or match["first"]:
            value = match["value"]
            return _flag(name) + (f" {shlex.quote(value[1:-1])}" if value else " " * bool(match["bare"]))
        return _PHRASES.get(match[0], match[0])

    for code, words in _CODE.items():
        message = re.sub(code, words, message)
    phrases = "|".join(map(re.escape, _PHRASES))
    argument = rf"(?<![\w-])(?P<name>{_ARGUMENTS})=(?:(?P<value>{_QUOTED})|(?=(?P<bare>[\w-]))|)"
    return re.sub(
        rf"{phrases}|{argument}|^(?P<first>{_ARGUMENTS})(?=:| must| is | applies)|{_QUOTED}", respell, message
    )


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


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
    reader, test, signs, output = map(parser.add_argument_group, ("input", "test", "sign_test only", "output"))
    methods = ("sign_test", "aldex2", "ancom", "ancombc")
    test.add_argument("--method", choices=methods, default="sign_test", help="(default: sign_test)")
    for group, arguments in ((reader, READER), (test, SHARED), (signs, SIGN_TEST)):
        for name, settings in arguments.items():
            group.add_argument(_flag(name), default=SUPPRESS, **settings)
    reader.add_argument("--aggregate", metavar="RANK", help="sum the features to a rank, such as genus")
    test.add_argument("--null-check", metavar="N", type=int, default=0, help="also rerun on N permutations of labels")
    output.add_argument("--out", metavar="FOLDER", default="scsign-results", help="(default: scsign-results)")
    output.add_argument("--plot-format", choices=("png", "pdf", "svg"), default="png", help="(default: png)")
    return parser
