"""Names that fit on a plot and can still be told apart."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from scsign._data.container import in_memory
from scsign._data.storage import plain
from scsign._design.columns import labels
from scsign._messages import listing
from scsign._taxonomy.lineage import RANKS, bare_name, clean_name, prefix_rank, split_lineage
from scsign._types import Entry
from scsign.io._names import SEQUENCE

WIDTH = 34
_DIGEST = re.compile(r"[0-9a-f]{32,}")
# A Latin name that goes on in words or Roman numerals, unlike an id such as "Cluster_12" or "HLA_DRB1".
_LATIN = re.compile(r"([a-z]__(?=[A-Z[])|(?=(\[?[A-Z][a-z]{2,}]?|uncultured|unclassified)_\d*_?[A-Za-z[]))([^;|]*)")
_WORD_BREAK = re.compile(r"_+(?!A?[A-Z](?![^_ ]))")  # GTDB's suffix in "Firmicutes_A" is part of the name


def feature_names(adata: AnnData, features: Sequence[str], label_by: str | None, width: int = WIDTH) -> list[str]:
    """What to call features: their ids or a column of `var`, and for an id that says nothing, its taxon too."""
    var = in_memory(adata.var)
    label_by = default_label(adata) if label_by is None else label_by
    if label_by is not None and label_by not in var.columns:
        raise KeyError(f"label_by={label_by!r} is not a column of var. Its columns are {listing(var.columns, 20)}.")
    var = var.loc[list(features)]
    given = [None] * len(var) if label_by is None else labels(var[label_by]).tolist()
    repeats, names = pd.Series(given).duplicated(keep=False), []
    for feature, name, repeated, taxon in zip(features, given, repeats, last_taxa(var), strict=True):
        if name is not None:
            name = _spaced(name) if label_by in RANKS else _as_taxon(name)
            names.append(f"{_short(name, width - 12)} ({_short(feature, 16)})" if repeated else name)
        elif taxon is not None and (SEQUENCE.fullmatch(feature) or _DIGEST.fullmatch(feature)):
            names.append(f"{clip(_spaced(taxon), width - 7)} {_tag(feature)}")
        else:
            names.append(_spaced(feature) if feature == taxon else _as_taxon(feature))
    return shorten(names, width)


def default_label(adata: AnnData) -> str | None:
    """The column of readable names that `io.read` noted, if it is still there."""
    record = adata.uns.get("read")
    label = plain(record.get("label")) if isinstance(record, Mapping) else None
    return label if isinstance(label, str) and label in adata.var.columns else None


def exposure_names(entry: Entry, columns: Sequence[str], width: int = WIDTH) -> list[str]:
    """What to call tested columns, some of which may be another modality's taxa."""
    return shorten([_as_taxon(name) if name in entry["log_shares"] else name for name in columns], width)


def short_exposure(entry: Entry, phrase: str) -> str:
    """Shorten the tested column's name, if a phrase ends in it."""
    name = entry["params"]["groupby"]
    return phrase.removesuffix(name) + exposure_names(entry, [name])[0] if phrase.endswith(name) else phrase


def last_taxa(var: pd.DataFrame) -> list[str | None]:
    """Each feature's lowest named rank above the species, which may be a bare epithet."""
    taxa = np.full(len(var), None)
    for rank in (rank for rank in RANKS[:-1] if rank in var.columns):
        named = labels(var[rank]).to_numpy()
        taxa = np.where(pd.notna(named), named, taxa)
    return taxa.tolist()


def shorten(names: Sequence[str], width: int = WIDTH) -> list[str]:
    """Shorten names. Those that would then be alike show the rank in which they differ, or else a number."""
    short, places = [_short(name, width) for name in names], defaultdict(list)
    for index, text in enumerate(short):
        places[text].append(index)
    for text, alike in places.items():
        if alike[1:]:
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
        return clip(_spaced(stand_in if named[-1] in stand_in else f"{stand_in.split('_')[0]} {named[-1]}"), width)
    epithet = len(named) > 1 and named[-1][0].islower() and named[-2].split()[0] not in named[-1]
    return clip(_spaced(" ".join(named[-2:]) if epithet else named[-1]), width)


def _as_taxon(name: str) -> str:
    latin = _LATIN.fullmatch(name)
    return _spaced(latin[3]) if latin and len(_lineage(name)) == 1 else name


def _spaced(taxon: str) -> str:
    return _WORD_BREAK.sub(" ", taxon)


def _lineage(name: str) -> list[str]:
    return [bare_name(level).strip("_") for level in split_lineage(name)]


def _marks(names: list[str]) -> list[str]:
    lineages = [_lineage(name)[:-1] for name in names]
    for taxa in reversed(list(zip(*lineages, strict=False))):
        marks = [clip(_spaced(taxon), 20) for taxon in taxa]
        if all(marks) and len(set(marks)) == len(names):
            return marks
    return [str(rank + 1) for rank in pd.Series(names).argsort(kind="stable").argsort()]


def _tag(feature: str) -> str:
    """The start of a sequence's MD5, which is also the start of its id in QIIME 2."""
    digest = feature if _DIGEST.fullmatch(feature) else hashlib.md5(feature.encode(), usedforsecurity=False).hexdigest()
    return digest[:6]
