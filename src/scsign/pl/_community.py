"""A stored test of the community, as its plots and the report read it."""

from dataclasses import dataclass

import pandas as pd
from anndata import AnnData

from scsign._data.container import in_memory, modality
from scsign._data.default_key import key_of_method
from scsign._data.storage import holder
from scsign._data.stored import tested_modalities
from scsign._data.tables import checked_entry, contrast_results
from scsign._design.columns import combined, levels_of
from scsign._design.words import exposure_name
from scsign._infer.result import TESTED
from scsign._many.community import CommunityTest
from scsign._messages import listing
from scsign._types import Container, Entry
from scsign.pl._contrasts import Contrast
from scsign.pl._names import short_exposure
from scsign.pl._samples import Grouping

_MOST_LINES = 3


@dataclass(frozen=True)
class Community:
    """The results of each of the `contrasts` are indexed by their row, such as "richness"."""

    mod: str | None
    adata: AnnData
    entry: Entry
    samples: pd.DataFrame
    contrasts: list[Contrast]

    @classmethod
    def find(cls, data: Container, key: str | None, mod: str | None) -> "Community":
        key = key_of_method(data, key, mod, CommunityTest.name)
        name, *others = tested_modalities(data, key, mod)
        if others:
            raise ValueError(f"{listing([name, *others])} each hold {key!r}. Pick one, as in mod={name!r}.")
        rows = holder(adata := modality(data, name), key)
        entry = checked_entry(rows, key)
        tables = [contrast_results(rows, key, entry, [index]) for index in range(len(entry["groups"]))]
        contrasts = [Contrast(rows, None, entry, index, own.set_index("feature")) for index, own in enumerate(tables)]
        return cls(name, adata, entry, in_memory(entry["samples"]), contrasts)

    @property
    def groups(self) -> pd.Series:
        """The tested column, with any levels in the test's order."""
        return self.samples["group"].rename(short_exposure(self.entry, exposure_name(self.entry)))

    @property
    def grouping(self) -> Grouping:
        """By the tested column, and by visit within its levels."""
        column, subjects = self.groups, self.samples.get("subject")
        if self.entry["continuous"]:
            return Grouping(column, None)
        if self.entry["visits"] is None:
            return Grouping(column, tuple(self.entry["levels"]), subjects)
        cells = combined([column.cat.as_ordered(), self.samples["visit"].cat.as_ordered()], str(column.name))
        return Grouping(cells, tuple(levels_of(cells)), subjects)

    def verdicts(self, row: str) -> str:
        """A line for each contrast, after one for all levels at once. Of many contrasts, only their count of hits."""
        results = [own.results.loc[row] for own in self.contrasts]
        lines = [
            _verdict(own, self.entry) if own["status"] == TESTED else f"not tested ({own['status']})" for own in results
        ]
        if lines[1:] or self.entry["params"]["interaction"] is not None:
            lines = [f"{own.comparison}: {line}" for own, line in zip(self.contrasts, lines, strict=True)]
        if len(lines) > _MOST_LINES:
            hits = sum(own["significant"] for own in results)
            lines = [f"{hits} of {len(lines)} contrasts at {_letter(self.entry)} < {self.entry['params']['alpha']:g}"]
        if pd.notna(results[0].get("omnibus_pvalue")):
            lines.insert(0, f"overall: {_verdict(results[0], self.entry, 'omnibus_')}")
        return "\n".join(lines)


def evidence_of(result: pd.Series, entry: Entry, prefix: str = "") -> str:
    """Of a contrast or, with a prefix, of the omnibus test."""
    return f"{'p' if prefix else _letter(entry)} = {result[f'{prefix}qvalue']:.2g}"


def _letter(entry: Entry) -> str:
    """The q-value is the p-value unless pairs were corrected together."""
    return "q" if entry["params"]["pairwise"] else "p"


def _verdict(result: pd.Series, entry: Entry, prefix: str = "") -> str:
    text, r2 = evidence_of(result, entry, prefix), result.get(f"{prefix}r2")
    if pd.isna(r2):
        return text
    return f"{text} (R² = {r2:.1%}{'' if prefix else ', PERMANOVA p = {:.2g}'.format(result['permanova_pvalue'])})"
