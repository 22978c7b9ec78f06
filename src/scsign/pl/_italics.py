"""Genera and species in italics, and all else just as it was written."""

import re
from typing import Any

from matplotlib.font_manager import FontProperties

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}

# What databases put in the place of a genus or an epithet: higher taxa, and plain words.
_UPRIGHT = (
    r"[A-Z][a-z]+(aceae?|ales|idae)|[A-Za-z]+ (bacterium|archaeon)|(?i:un(classified|cultured|identified|known)|noname"
    r"|(sub)?group|subsp|spp|str|strain|sensu|incertae|complex|clade|cluster|family|genus|species|phage|virus|z?otu|asv"
    r"|chloroplast|mitochondria)"
)
_WORD = re.compile(rf"(?<![^\W_])(?!({_UPRIGHT})(?![^\W_]))[A-Z]?[a-z]{{3,}}(?![^\W_])")
_OPENING = re.compile(r"(unclassified |uncultured )?\[?")
_JOINT = re.compile(r"]?(_[A-Z]{1,2})?( subsp\.?)?[ /…-]\[?")
# A formula has no escape for a backslash, and no second font for the letters that the first one lacks.
_SAFE_BESIDE_FORMULA = re.compile(r"[^$\\\u0100-\u2025\u2027-\U0010ffff]*")
_MATH_FONTS = {"DejaVu Sans": "dejavusans", "DejaVu Serif": "dejavuserif"}


class Latin(str):
    """A label that opens with a genus or a species. It is plain text to all but `styled` and `pieces`."""


def pieces(label: str) -> list[str]:
    """The label cut so that every second piece is italic. The Latin name ends at the first word that is not Latin."""
    cuts = [0]
    for word in _WORD.finditer(label) if isinstance(label, Latin) else ():
        if not (_JOINT if cuts[1:] else _OPENING).fullmatch(label, cuts[-1], word.start()):
            break
        cuts += word.span()
    return [label[start:end] for start, end in zip(cuts, [*cuts[1:], len(label)], strict=True)]


def styled(label: str, *, bold: bool = False) -> dict[str, Any]:
    """The properties, its text among them, with which any Text shows a label: ``text.set(**styled(label))``."""
    parts = pieces(label)
    if parts[1:] and not "".join(parts[::2]).strip(" /…-"):
        return {"text": str(label), "fontstyle": "italic", **LITERAL}
    if not parts[1:] or not _SAFE_BESIDE_FORMULA.fullmatch(label):
        return {"text": str(label), **LITERAL}
    parts[1::2] = [rf"$\math{'bf' * bold}it{{{word}}}$" for word in parts[1::2]]
    font = FontProperties()
    fonts = _MATH_FONTS.get(font.get_name(), "stix" if font.get_family() == ["serif"] else "custom")
    return {"text": "".join(parts), "parse_math": True, "usetex": False, "math_fontfamily": fonts}
