"""Sample names that tools derive from file names."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

_EXTENSIONS = re.compile(
    r"(\.(bam|sam|cram|txt|tsv|csv|tab|xlsx|gz|bz2|xz|counts?|htseq|bracken|k2?report2?|report|motus|sylphmpa|sylsp|sf"
    r"|biom|rds|f(ast)?[aq]|fna))+$",
    re.IGNORECASE,
)
_PIPELINE_SUFFIXES = re.compile(
    r"([._-]?Aligned(\.sortedByCoord)?\.out|[._-](sort(ed)?|dedup|markdup|profiled?|metaphlan\d?|metagenome|bugs_list"
    r"|bracken|kraken2?|k?report|kaiju|kneaddata|htseq|counts?|quant|salmon|kallisto))+$"
)
_FIRST_READS = re.compile(r"((_S\d+)?(_L\d{3})?_R1(_001)?|[._]1)$")
# Bruker's and Waters' runs are folders. MZmine adds a word for each filter that it ran.
_RUN_ENDING = re.compile(
    r"(\.(raw|d|dia|wiff2?|mzml|mzxml|mzdata|cdf|mgf|lcd)(\.gz)?){1,3}"
    r"([ .](filtered|cropped|baseline.corrected))*[/\\]?$",
    re.IGNORECASE,
)


def is_alignment_file(name: str) -> bool:
    """Whether a column is named after a BAM, SAM or CRAM file."""
    return name.lower().endswith((".bam", ".sam", ".cram"))


def is_run_file(name: str) -> bool:
    """Whether a column is named after a mass spectrometer's file."""
    return bool(_RUN_ENDING.search(name))


def are_run_files(names: Collection[str]) -> bool:
    """Whether most are, unlike the one in `mouse.c`, `mouse.d` and `mouse.e`."""
    return 2 * sum(map(is_run_file, names)) > len(names)


def as_run_files(runs: Sequence[str], files: Sequence[str]) -> list[str]:
    """Each run under the name of its file, if exactly one of these is its file in any folder or format."""
    names = list(map(_run_name, files))
    repeats = Counter(names)
    file_of = {name: file for name, file in zip(names, files, strict=True) if repeats[name] == 1}
    return [file_of.get(run, run) for run in runs]


def stem(path: str) -> str:
    """A file's name without folder and extension."""
    return _EXTENSIONS.sub("", _parts(path)[-1])


def without_ending(path: str, ending: str) -> str:
    """A path without the name that a tool gives its output. Where that is the file's whole name, the folder remains."""
    return re.sub(rf"[/\\._-]*({ending})(\.(gz|bz2|xz|txt|tsv|csv|xlsx))*$", "", path) or path


def spellings(paths: Sequence[str]) -> list[list[str]]:
    """The ways in which metadata may name samples that a tool named after their files, the default first."""
    stems = list(map(_run_name if are_run_files(paths) else stem, paths))
    bare = [_PIPELINE_SUFFIXES.sub("", name) for name in stems]
    folders = [_PIPELINE_SUFFIXES.sub("", _parts(path)[-2:][0]) for path in paths]
    options = [stems, [_parts(path)[-2:][0] for path in paths], list(paths), [_parts(path)[-1] for path in paths]]
    options += [bare, folders, [_FIRST_READS.sub("", name) for name in bare]]
    return [names for names in options if len(set(names)) == len(names) and all(names)] or [list(paths)]


def _run_name(path: str) -> str:
    return _parts(_RUN_ENDING.sub("", path))[-1]


def _parts(path: str) -> list[str]:
    return re.split(r"[/\\]", path)
