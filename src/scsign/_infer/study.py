"""Counts and hypotheses together: all that a method is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from scsign._counts.counts import Counts, Tally
from scsign._counts.floors import Floor
from scsign._counts.scales import READS
from scsign._design.cohorts import Part
from scsign._design.columns import Columns
from scsign._design.design import Design
from scsign._design.hypotheses import Hypothesis
from scsign._design.plan import Plan
from scsign._design.question import Question
from scsign._infer.variance.units import Units, units_of
from scsign._messages import NotEstimableError, option
from scsign._types import Flags, Ints

_MOST_FULLY_LINKED = 5  # levels
_MOST_GROUPS = 10  # the samples that `min_prevalence` is a share of count as at most so many of the smallest group


@dataclass(frozen=True)
class Comparison:
    """One hypothesis with the counts of its own samples."""

    hypothesis: Hypothesis
    counts: Counts
    tally: Tally
    """By the cells of its design."""
    min_prevalence: float
    published: bool
    omits_missing: bool
    n_jobs: int | None

    @property
    def design(self) -> Design:
        return self.hypothesis.design

    @cached_property
    def units(self) -> Units:
        return units_of(self.design)

    @property
    def by_side(self) -> Tally:
        """A row for the reference, and one for the group."""
        return self.tally.merged(self.hypothesis.sides, 2)

    @property
    def sides(self) -> Ints:
        """Each sample's: 0 in the reference, 1 in the group, and otherwise -1."""
        return self.hypothesis.sides[self.design.codes]

    @property
    def censors(self) -> bool:
        """Whether values that are never thinned have gaps that count as too low: zeros among amounts, or NaN."""
        counts, tally = self.counts, self.tally
        zeros = not counts.logged and counts.scale not in READS and (tally.seen < tally.known).any()
        return bool(zeros or counts.least_intensity or (counts.incomplete is not None and not self.omits_missing))

    def common(self, cells: list[int] | slice | None = None) -> Flags:
        """Flag the features that are seen often enough.

        A group can be too small for its own features to reach the share. Its size is no label, so it may scale that.
        """
        cells = cells or self.hypothesis.own_cells
        seen = self.tally.seen[cells].sum(axis=0)
        sizes = self.tally.known[cells] if self.omits_missing else self.design.sizes[cells]
        size = sizes.sum(axis=0) if self.published else np.minimum(sizes.sum(axis=0), _MOST_GROUPS * sizes.min(axis=0))
        return (seen > 0) & (seen / np.maximum(size, 1) >= self.min_prevalence)

    def testable(self, cells: list[int] | slice | None = None) -> Flags:
        """Flag those of them that reach the detection floor."""
        cells = cells or self.hypothesis.own_cells
        return self.common(cells) & (self.tally.largest[cells].max(axis=0) >= self.counts.reads.floor.sure)


@dataclass(frozen=True)
class Study:
    """The samples that take part. Its parts are built on first use, and once."""

    counts: Counts
    plan: Plan
    min_prevalence: float
    published: bool
    floored: bool
    """Whether counts under the detection floor are taken for zeros."""
    omits_missing: bool
    """Whether a sample takes no part in the test of a feature whose value it lacks. If not, that value is lowest."""
    n_jobs: int | None
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason for each sample of the compared levels that takes no part."""
    cohorts: Mapping[str, Counts] = field(default_factory=dict)
    """In a meta-analysis: each cohort's samples, with the scale and the reads of that cohort alone."""

    @property
    def columns(self) -> Columns:
        return self.plan.columns

    @property
    def question(self) -> Question:
        return self.plan.question

    @cached_property
    def contrasts(self) -> list[Comparison]:
        found = [self.compare(hypothesis) for hypothesis in self.plan.contrasts]
        for contrast in found:
            if not contrast.testable().any():
                raise NotEstimableError(
                    f"{option('min_prevalence', self.min_prevalence)} removes all {len(self.counts.features)} features "
                    f"from the comparison of {contrast.hypothesis.title}. Lower it."
                )
        return found

    @cached_property
    def whole(self) -> Comparison:
        return self.contrasts[0] if self.plan.whole is self.plan.contrasts[0] else self.compare(self.plan.whole)

    @property
    def tested_jointly(self) -> bool:
        """Whether one set of scores tests all levels. Gaps among intensities are compared only between two."""
        return self.plan.joint and not self.plan.pooled and not self.counts.of_intensities

    @cached_property
    def links(self) -> list[tuple[int, int]]:
        """The pairs of levels that a test of all levels rests on, whichever is the reference.

        Among many, they are each level with the largest, so that the time grows in line with the levels.
        """
        n_levels = len(self.question.levels or ())
        if n_levels <= _MOST_FULLY_LINKED:
            return list(combinations(range(n_levels), 2))
        tally, design = self.whole.tally, self.whole.design
        deep = ~np.isin(design.levels, list(self.plan.shallow_levels))
        unevenness, richness = np.array([np.square(tally.shares), tally.seen])[..., self.counts.measured].sum(axis=2)
        hub = int(np.lexsort([unevenness, richness, design.sizes, deep])[-1])
        return [(min(hub, code), max(hub, code)) for code in range(n_levels) if code != hub]

    def testable_in_any_pair(self) -> Flags:
        """Flag what one of the `links` could test."""
        return np.any([self.whole.testable(list(pair)) for pair in self.links], axis=0)

    def compare(self, hypothesis: Hypothesis) -> Comparison:
        """The hypothesis must not part samples that the plan's contrasts all keep together."""
        examples, tally = self._tally
        merged = tally.merged(_cell_codes(hypothesis)[examples], len(hypothesis.design.levels))
        counts = self.counts.take(hypothesis.samples)
        reads = replace(counts.reads, floor=Floor.highest([counts.reads.floor, *merged.floors(counts.measured)]))
        options = self.min_prevalence, self.published, self.omits_missing, self.n_jobs
        return Comparison(hypothesis, replace(counts, reads=reads), merged, *options)

    @property
    def detection_floor(self) -> int:
        """The highest of any contrast."""
        return max(own.counts.reads.floor.guessed for own in self.contrasts)

    def without(self, samples: Flags, reason: str) -> "Study":
        left_out = self.left_out | dict.fromkeys(self.counts.samples[samples], reason)
        return replace(
            self, counts=self.counts.take(~samples), plan=self.plan.on(self.columns.take(~samples)), left_out=left_out
        )

    def of_question(self, question: Question) -> "Study":
        """A part of its own question, on the samples which that concerns."""
        samples = question.concerns(self.columns)
        return replace(self, counts=self.counts.take(samples), plan=self.plan.on(self.columns.take(samples), question))

    def of_cohort(self, part: Part) -> "Study":
        """One contrast in one cohort, which has a plan."""
        assert part.plan is not None
        counts = self.cohorts[part.cohort]
        counts = counts.take(counts.samples.isin(self.counts.samples[part.samples]))
        return replace(self, counts=counts, plan=part.plan, left_out={}, cohorts={})

    def relabelled(self, exposure: pd.Series) -> "Study":
        return replace(self, plan=self.plan.on(replace(self.columns, exposure=exposure)))

    @cached_property
    def _tally(self) -> tuple[Ints, Tally]:
        """A sample of each of the finest cells that any contrast needs, and their tally."""
        cells = _cell_codes(self.plan.whole)
        for hypothesis in [own for own in self.plan.contrasts if own is not self.plan.whole]:
            cells = pd.factorize(cells * (len(hypothesis.design.levels) + 1) + _cell_codes(hypothesis))[0]
        examples = np.unique(cells, return_index=True)[1]
        return examples, self.counts.tally(cells, floored=self.floored, n_jobs=self.n_jobs)


def _cell_codes(hypothesis: Hypothesis) -> Ints:
    """Over the study, with -1 for the samples that take no part."""
    codes = np.full(len(hypothesis.samples), -1)
    codes[hypothesis.samples] = hypothesis.design.codes
    return codes
