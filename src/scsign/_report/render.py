"""From analyses to the text of one page."""

import base64
import hashlib
from dataclasses import dataclass
from importlib.resources import files
from itertools import groupby

from jinja2 import Environment, PackageLoader, StrictUndefined

from scsign import __version__
from scsign._messages import counted, joined
from scsign._report.agreement import agreements
from scsign._report.analysis import Analysis
from scsign._report.overview import overview
from scsign._report.sections import section
from scsign._types import as_list
from scsign.pl._canvas import PALETTE

# Shared by all analyses of a page. They keep it under about 20 MB, which can be mailed.
MOST_ROWS, MOST_VALUES = 200_000, 2_000_000
_ORDER = ("community_test", "clade_test", "set_test")
_SCRIPTS = ("dom", "unpack", "results", "chart", "volcano", "samples", "table", "save", "explorer")


@dataclass(frozen=True)
class Command:
    """The command that made the results under `key`, and what only it knows of them."""

    key: str
    line: str
    selection: str
    """A sentence on the samples that it kept, if not all."""
    preparation: str
    """Sentences on all that it did to the table before the test."""
    warnings: list[str]
    skipped: list[str]
    """Why the community, or the clades, were not tested."""


def render(analyses: list[Analysis], title: str | None = None, command: Command | None = None) -> bytes:
    """The page loads nothing, and its policy lets no script or style run but its own."""
    detailed = [analysis for analysis in analyses if analysis.of_features]
    others = sorted((own for own in analyses if not own.of_features), key=lambda own: _ORDER.index(own.method.name))
    sections = [section(own, MOST_ROWS // len(detailed), MOST_VALUES // len(detailed)) for own in detailed]
    by_modality = [agreements(list(own)) for _, own in groupby(detailed, key=lambda analysis: analysis.mod)]
    folder = files(__package__) / "page"
    style = (folder / "style.css").read_text("utf-8")
    script = "\n".join(
        [f"const PALETTE = {list(PALETTE)};", *((folder / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)]
    )
    environment = Environment(
        loader=PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "joined": joined, "number": "{:,.0f}".format}
    page = environment.get_template("report.html").render(
        title=title or _title(analyses),
        version=__version__,
        overviews=[overview(own) for own in others],
        sections=sections,
        agreements=[own for found, _ in by_modality for own in found],
        agreement_pictures=[own for _, pictures in by_modality for own in pictures],
        command=command,
        style=style,
        script=script,
        policy=f"default-src 'none'; img-src data:; style-src {_digest(style)}; script-src {_digest(script)}",
    )
    return page.encode(errors="replace")


def _title(analyses: list[Analysis]) -> str:
    columns = list(dict.fromkeys(name for own in analyses for name in as_list(own.params.get("groupby"))))
    return f"What differs by {joined(columns)}" if 0 < len(columns) <= 3 else "Differential abundance"


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
