"""Permuted copies of a study's tested column."""

from dataclasses import replace

import numpy as np
import pandas as pd

from scsign._design.columns import Columns, is_number, subject_codes
from scsign._design.plan import Plan
from scsign._design.question import Question
from scsign._infer.permutations import Permutations
from scsign._messages import listing


class Relabelling:
    """`subjects` steer the permutations, and need not be the test's own."""

    def __init__(self, question: Question, columns: Columns, subjects: list[pd.Series]) -> None:
        self._levels, self._exposure = question.levels, columns.exposure
        design = Plan(question, columns, guarded=False).whole.design
        design = replace(design, subjects=subject_codes(subjects))
        coded = {
            term: all(not is_number(own) or own.nunique() <= 2 for own in each) for term, each in columns.terms.items()
        }
        self._permutations = Permutations(
            design, np.array([coded[term] for term in design.covariate_terms], dtype=bool)
        )
        self.scheme = self._permutations.describe(", ".join(columns.terms))
        trial = np.random.default_rng(0)
        if all(np.array_equal(self._permutations.draw(trial), self._permutations.observed) for _ in range(50)):
            raise ValueError(
                f"{columns.exposure.name!r} cannot be permuted: no samples that are alike in "
                f"{listing([*columns.terms, *(column.name for column in subjects)])} differ in it, so its effect "
                "is hard to tell from theirs."
            )

    def draw(self, rng: np.random.Generator) -> pd.Series:
        drawn = self._permutations.draw(rng)
        values = drawn if self._levels is None else np.array(self._levels, dtype=object)[drawn.astype(int)]
        return pd.Series(values, index=self._exposure.index, name=self._exposure.name)
