"""Names that fit on a plot and can still be told apart."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence

import pandas as pd
from anndata import AnnData

from scsign._data.container import in_memory
from scsign._messages import listing
from scsign.io._lineage import RANKS, bare_name, clean_name, prefix_rank, split_lineage
from scsign.io._names import SEQUENCE

WIDTH = 34
_DIGEST = re.compile(r"[0-9a-f]{32,}")


def feature_names(adata: AnnData, features: Sequence[str], label_by: str | None, width: int = WIDTH) -> list[str]:
    """What to call features: their ids or a column of `var`, and for an id that says nothing, its taxon too."""
    var = in_memory(adata.var)
    if label_by is not None and label_by not in var.columns:
        raise KeyError(f"label_by={label_by!r} is not a column of var. Its columns are {listing(var.columns, 20)}.")
    var = var.loc[list(features)]
    ranks = var[[rank for rank in RANKS[:-1] if rank in var.columns]]
    names = []
    for position, feature in enumerate(features):
        taxa = ranks.iloc[position].dropna()
        if label_by is not None and pd.notna(name := var[label_by].iloc[position]):
            repeated = var[label_by].isin([name]).sum() > 1
            names.append(f"{_short(str(name), width - 12)} ({_short(feature, 16)})" if repeated else str(name))
        elif len(taxa) and (SEQUENCE.fullmatch(feature) or _DIGEST.fullmatch(feature)):
            names.append(f"{clip(str(taxa.iloc[-1]), width - 7)} {_tag(feature)}")
        else:
            names.append(feature)
    return shorten(names, width)


def shorten(names: Sequence[str], width: int = WIDTH) -> list[str]:
    """Shorten names. Those that would then be alike show the rank in which they differ, or else a number."""
    short = [_short(name, width) for name in names]
    for text, count in Counter(short).items():
        if count > 1:
            alike = [index for index, each in enumerate(short) if each == text]
            for index, mark in zip(alike, _marks([names[index] for index in alike]), strict=True):
                short[index] = f"{text} ({mark})"
    return short


def clip(text: str, width: int = WIDTH) -> str:
    """One line, without its middle if it is too long."""
    text = " ".join(text.split())
    if len(text) <= width:
        return text
    head, tail = text[: width - width // 3], text[-(width // 3) :]
    # Whole words read better, where little is lost by dropping the broken ones.
    head, tail = re.sub(r"(?<=.{8}) \S{0,7}$", "", head), re.sub(r"^\S{0,5} (?=.{3})", "", tail)
    return f"{head[: width - 1 - len(tail)]}…{tail}"


def _short(name: str, width: int) -> str:
    if SEQUENCE.fullmatch(name):
        return f"{name[:6]}… {_tag(name)}"
    if _DIGEST.fullmatch(name):
        return f"{name[:8]}…"
    taxa = _lineage(name)
    if len(taxa) < 2 or not (prefix_rank(name) or (len(taxa) > 2 and len(name) > width)):
        return clip(name, width)
    named = [taxon for taxon in taxa if clean_name(taxon)] or [name]
    if named[-1] != taxa[-1]:
        stand_in = taxa[-1] or "unclassified"
        return clip(stand_in if named[-1] in stand_in else f"{stand_in.split('_')[0]} {named[-1]}", width)
    epithet = len(named) > 1 and named[-1][0].islower() and named[-2].split()[0] not in named[-1]
    return clip(" ".join(named[-2:]) if epithet else named[-1], width)


def _lineage(name: str) -> list[str]:
    return [bare_name(level).strip("_") for level in split_lineage(name)]


def _marks(names: list[str]) -> list[str]:
    lineages = [_lineage(name)[:-1] for name in names]
    for taxa in reversed(list(zip(*lineages, strict=False))):
        marks = [clip(taxon, 20) for taxon in taxa]
        if all(marks) and len(set(marks)) == len(names):
            return marks
    return [str(rank + 1) for rank in pd.Series(names).argsort(kind="stable").argsort()]


def _tag(feature: str) -> str:
    """The start of a sequence's MD5, which is also the start of its id in QIIME 2."""
    digest = feature if _DIGEST.fullmatch(feature) else hashlib.md5(feature.encode(), usedforsecurity=False).hexdigest()
    return digest[:6]
