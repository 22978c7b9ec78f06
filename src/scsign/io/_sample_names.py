"""Sample names that tools derive from file names."""

import re
from collections.abc import Sequence

_EXTENSIONS = re.compile(
    r"(\.(bam|sam|cram|txt|tsv|csv|tab|xlsx|gz|bz2|xz|counts?|htseq|bracken|k2?report2?|report|motus|sylphmpa|sylsp|sf"
    r"|f(ast)?[aq]|fna))+$",
    re.IGNORECASE,
)
_PIPELINE_SUFFIXES = re.compile(
    r"([._-]?Aligned(\.sortedByCoord)?\.out|[._-](sort(ed)?|dedup|markdup|profiled?|metaphlan\d?|metagenome|bugs_list"
    r"|bracken|kraken2?|k?report|kaiju|kneaddata|htseq|counts?|quant|salmon|kallisto))+$"
)
_FIRST_READS = re.compile(r"((_S\d+)?(_L\d{3})?_R1(_001)?|[._]1)$")


def is_alignment_file(name: str) -> bool:
    """Whether a column is named after a BAM, SAM or CRAM file."""
    return name.lower().endswith((".bam", ".sam", ".cram"))


def stem(path: str) -> str:
    """A file's name without folder and extension."""
    return _EXTENSIONS.sub("", _parts(path)[-1])


def without_ending(path: str, ending: str) -> str:
    """A path without the name that a tool gives its output. Where that is the file's whole name, the folder remains."""
    return re.sub(rf"[/\\._-]*({ending})(\.(gz|bz2|xz|txt|tsv|csv|xlsx))*$", "", path) or path


def spellings(paths: Sequence[str]) -> list[list[str]]:
    """The ways in which metadata may name samples that a tool named after their files, the default first."""
    stems = list(map(stem, paths))
    bare = [_PIPELINE_SUFFIXES.sub("", name) for name in stems]
    folders = [_PIPELINE_SUFFIXES.sub("", _parts(path)[-2:][0]) for path in paths]
    options = [stems, [_parts(path)[-2:][0] for path in paths], list(paths), [_parts(path)[-1] for path in paths]]
    options += [bare, folders, [_FIRST_READS.sub("", name) for name in bare]]
    return [names for names in options if len(set(names)) == len(names) and all(names)] or [list(paths)]


def _parts(path: str) -> list[str]:
    return re.split(r"[/\\]", path)
