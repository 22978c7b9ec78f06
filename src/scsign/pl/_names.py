"""Names that fit on a plot and can still be told apart."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

import pandas as pd
from anndata import AnnData

from scsign._data.container import in_memory
from scsign._data.storage import plain
from scsign._design.columns import labels
from scsign._messages import listing
from scsign._taxonomy.lineage import RANKS, bare_name, clean_name, prefix_rank, rank_headings, split_lineage
from scsign._taxonomy.taxa import Lineage, lineages_of, shown_taxonomy
from scsign._types import Entry
from scsign.io._names import SEQUENCE
from scsign.pl._italics import Latin

WIDTH, _ID_WIDTH = 34, 20
_DIGEST = re.compile(r"[0-9a-f]{32,}")
# A Latin name that goes on in words or Roman numerals, unlike an id such as "Cluster_12" or "HLA_DRB1".
_LATIN = re.compile(r"([a-z]__(?=[A-Z[])|(?=(\[?[A-Z][a-z]{2,}]?|uncultured|unclassified)_\d*_?[A-Za-z[]))([^;|]*)")
_WORD_BREAK = re.compile(r"_+(?!A?[A-Z](?![^_ ]))")  # GTDB's suffix in "Firmicutes_A" is part of the name
_BINOMIAL = re.compile(r"\[?[A-Z][a-z]{3,}]?[ _][a-z]{3,}(?![^ _])")
_BREAKS = " _/|;:,-"


def feature_names(adata: AnnData, features: Sequence[str], label_by: str | None, width: int = WIDTH) -> list[str]:
    """What to call features: a column of `var`, or else their taxon and their id. `width` does not count the id."""
    var = in_memory(adata.var)
    label_by = default_label(adata) if label_by is None else label_by
    if label_by is not None and label_by not in var.columns:
        raise KeyError(f"label_by={label_by!r} is not a column of var. Its columns are {listing(var.columns, 20)}.")
    if not (features := list(features)):
        return []
    lineages: list[Lineage] = [()] * len(features)
    if (taxonomy := shown_taxonomy(var)) is not None:
        lineages = lineages_of((own := taxonomy.loc[features]).assign(species=full_species(own)))
    given = [None] * len(features) if label_by is None else labels(var.loc[features, label_by]).tolist()
    repeats, by_rank = pd.Series(given).duplicated(keep=False), bool(rank_headings([label_by]))
    names, ids, latin = [], {}, []
    for feature, name, repeated, lineage in zip(features, given, repeats, lineages, strict=True):
        taxon = next(filter(None, reversed(lineage)), None)
        needs_id = repeated if name is not None else taxon is not None and not _is_taxon(feature, lineage)
        text = name or (taxon if needs_id else None) or feature
        is_taxon = by_rank or (name is None and needs_id) or _is_taxon(text, lineage)
        names.append(_spaced(bare_name(text) or text) if is_taxon and len(_lineage(text)) == 1 else _as_taxon(text))
        latin.append(_is_latin(text, lineage if is_taxon else ()))
        if needs_id:
            ids[len(names) - 1] = _tag(feature) or feature
    return [Latin(text) if own else text for text, own in zip(_with_ids(names, ids, width), latin, strict=True)]


def taxon_name(name: str, rank: str, width: int = WIDTH) -> str:
    """What to call a taxon, in italics where they are due. Of "unclassified Blautia", `rank` is that of Blautia."""
    text = clip(_spaced(name), width)
    return Latin(text) if rank in RANKS[-2:] else text


def full_species(taxonomy: pd.DataFrame) -> pd.Series:
    """Greengenes and DADA2 give a species only its epithet."""
    pairs = lineages_of(taxonomy[["genus", "species"]])
    names = [f"{genus} {name}".strip() if name[:1].islower() and genus not in name else name for genus, name in pairs]
    return pd.Series(names, index=taxonomy.index, dtype=object)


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


def shorten(names: Sequence[str], width: int = WIDTH) -> list[str]:
    """Shorten names. Those that would then be alike show the rank or last word that differs, or a number."""
    short, places = [_short(name, width) for name in names], defaultdict(list)
    for index, text in enumerate(short):
        places[text].append(index)
    for text, alike in places.items():
        if alike[1:]:
            for index, mark in zip(alike, _marks([names[index] for index in alike]), strict=True):
                short[index] = f"{text} ({mark})"
    return short


def clip(text: str, width: int = WIDTH) -> str:
    """One line, without the words in its middle if it is too long. Only a word that cannot fit is cut."""
    text = " ".join(text.split())
    if len(text) <= width:
        return text
    breaks = " " if " " in text[:width] else _BREAKS  # among words, an id such as "ref_v2_1145" stays whole
    words = [word.span() for word in re.finditer(f"[^{breaks}]+", text)]
    ends = [end for _, end in words if end < width]
    head = max((end for end in ends if end <= width - width // 3), default=min(ends, default=width - width // 3 - 1))
    room = width - 1 - head
    tail = next((text[start:] for start, _ in words if len(text) - start <= room), "")
    if not tail and ends:
        return f"{text[: ends[-1]]}…"
    return f"{text[:head]}…{tail if words[1:] else text[len(text) - room :]}"


def _is_taxon(name: str, lineage: Lineage) -> bool:
    """Whether a name already tells what the feature is, unlike "Otu0042"."""
    if not (named := list(filter(None, lineage))):
        return False
    lowest = {named[-1], lineage[-2] or named[-1]}
    return bool(_BINOMIAL.match(name)) or any(f" {_words(taxon)} " in f" {_words(name)} " for taxon in lowest)


def _is_latin(name: str, lineage: Lineage) -> bool:
    """Whether a name is that of a genus or species. SILVA fills those ranks with such as "Clostridia_UCG-014"."""
    last = next((level for level in reversed(split_lineage(name)) if clean_name(level)), name)
    taxon = bare_name(last)
    opening = _words(taxon).removeprefix("unclassified ").partition(" ")[0]
    return (any(lineage[-2:]) or prefix_rank(last) in RANKS[-2:]) and {taxon, opening}.isdisjoint(lineage[:-2])


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name))


def _with_ids(names: list[str], ids: dict[int, str], width: int) -> list[str]:
    """Shorten names, of which those at the places of `ids` are told apart by them."""
    alone = iter(shorten([name for index, name in enumerate(names) if index not in ids], width))
    marks = iter(shorten(list(ids.values()), _ID_WIDTH))
    return [f"{_short(name, width)} ({next(marks)})" if at in ids else next(alone) for at, name in enumerate(names)]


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
    lineages, endings = (
        [_lineage(name)[:-1] for name in names],
        [name.rpartition(" ")[2].strip("[]()") for name in names],
    )
    for taxa in [*reversed(list(zip(*lineages, strict=False))), *[endings] * all(" " in name for name in names)]:
        marks = [clip(_spaced(taxon), 20) for taxon in taxa]
        if all(marks) and len(set(marks)) == len(names):
            return marks
    return [str(rank + 1) for rank in pd.Series(names).argsort(kind="stable").argsort()]


def _tag(feature: str) -> str | None:
    """The start of a sequence's MD5, which is also the start of its id in QIIME 2."""
    if SEQUENCE.fullmatch(feature):
        feature = hashlib.md5(feature.encode(), usedforsecurity=False).hexdigest()
    return feature[:6] if _DIGEST.fullmatch(feature) else None
