"""What column headings and ids conventionally mean."""

import re
from collections.abc import Iterable

import pandas as pd

from scsign._messages import listing
from scsign._taxonomy.lineage import LINEAGE_HEADINGS, STRAIN_HEADINGS, rank_headings
from scsign._text import plain

SAMPLE_HEADING = re.compile(r"samples?(id|ids|name|names)?")
FEATURE_HEADING = re.compile(
    r"(feature|z?otu|asv|gene|transcript|taxon|taxa|metabolite|compound|protein)s?(id|name|symbol)?"
    r"|cladename|ensembl(gene)?(id)?|entrez(gene)?(id)?|representativesequence"
)
NO_NAME = re.compile(r"Metaphlan2?_Analysis|unnamed sample|", re.IGNORECASE)
"""What profilers call a sample whose name they were not told."""
SEQUENCE = re.compile(r"[ACGTUN]{30,}", re.IGNORECASE)
TOTAL = re.compile(
    r"(?i:(grand |row |column )?totals?([ _](reads|counts?|seq(uence)?s))?:?)|([Ss]um|[Mm]ean|[Aa]verage):?"
)
SAMPLE_VARIABLE = re.compile(
    r"age(years|months|days|at\w+)?|bmi|sex|gender|weight|height|group|condition|treatment|batch|replicate|timepoint|visit"
    r"|day|week|(subject|patient|donor)(id)?|lib(rary)?size|(sequencing|read)?depth"
)
"""What people keep beside the abundances in one sheet."""
# Columns that describe features, though they may hold numbers.
_FEATURE_ANNOTATION = re.compile(
    r"(gene|eff|effective|transcript|genome|contig)?len(gth)?|(ncbi)?tax(onomy|on)?id|chr(om(osome)?)?|start|end|strand|size|confidence"
    r"|completeness|contamination|description|symbol|mz|rowmz|mass|rt|(row)?retentiontime|pubchem(id|cid)?"
    r"|totalavgdepth|\w+bamvar|basemean|log2?(fc|foldchange)|lfcse|stat|pvalue|padj|fdr"
)
# A heading that says what was measured, alone or after a sample's name.
MEASURE = re.compile(
    r"(?:(.*?)[ _.-])??((?:(?:raw|read|num|est|norm|rel|relative)[ _.-]?)?"
    r"(?:counts?|reads|abundance|percent(?:age)?|frac(?:tion)?|cov(?:erage)?|tpm|cpm|[fr]pkm))",
    re.IGNORECASE,
)


def names_ids(heading: object) -> bool:
    """Whether a heading announces the ids of samples or features."""
    name = plain(heading)
    return bool(name == "id" or SAMPLE_HEADING.fullmatch(name) or FEATURE_HEADING.fullmatch(name))


def describes_features(heading: str) -> bool:
    """Whether a column is about features, and so no sample."""
    name = plain(heading)
    known = _FEATURE_ANNOTATION.fullmatch(name) or FEATURE_HEADING.fullmatch(name)
    return bool(known or name in (*LINEAGE_HEADINGS, *STRAIN_HEADINGS) or rank_headings([heading]))


def numbered_alike(name: str, others: Iterable[str]) -> bool:
    """Whether a name differs from another only in its numbers, as S3 does from S1."""
    stem = re.sub(r"\d+", "#", name)
    return stem != name and any(other != name and re.sub(r"\d+", "#", other) == stem for other in others)


def are_row_numbers(texts: list[str]) -> bool:
    """Whether a column only counts its rows, from 0 or from 1."""
    return any(texts == [str(row + start) for row in range(len(texts))] for start in (0, 1))


def are_short_numbers(ids: Iterable[str]) -> bool:
    """Whether most of these ids are numbers that an age or a row's number could equal by chance."""
    short = [len(name) <= 4 and name.isdecimal() and name[0] != "0" for name in ids]
    return 2 * sum(short) > len(short)


def check_unique(names: Iterable[str], what: str) -> None:
    """Refuse repeated names."""
    index = pd.Index(list(names))
    if index.has_duplicates:
        repeated = listing(index[index.duplicated()].unique())
        raise ValueError(f"These {what} occur more than once: {repeated}. Rename or remove the repeats.")
