"""Telling the user that a study is too small for its test."""

import math

import numpy as np

from scsign._infer.result import TESTED, Result
from scsign._infer.study import Comparison, Study
from scsign._messages import use_method

_TOO_MANY = 0.1  # share of the features that would have to reach the smallest p-value


def size_warnings(result: Result, name: str, alpha: float, *, ranks: bool) -> list[str]:
    """For a test that judges each feature alone. One yardstick serves all: in how many ways the labels can be ordered.

    That is a hard limit for ranks. A t-test gets past it only by trusting a variance from a few samples.
    """
    found = []
    for contrast, effects in zip(result.study.contrasts, result.contrasts, strict=True):
        smallest, n_tested = contrast.units.smallest_pvalue, np.sum(effects.status == TESTED)
        share, columns = smallest / alpha, effects.columns
        stuck = ranks and np.any(columns["pvalue"] <= 1.01 * smallest) and not columns["significant"].any()
        if share <= _TOO_MANY and not (stuck and share * n_tested > 1):
            continue
        if not ranks:
            problem = f"{name} to find any but the clearest changes, since it takes each variance from these alone"
        else:
            needed = f"{share:.0%} of the" if share > _TOO_MANY else math.ceil(share * n_tested)
            outcome = "no feature can be" if share >= 1 else f"{needed} features would have to reach it to be"
            problem = f"a rank test: the smallest valid p-value is {smallest:.2g}, so {outcome} significant"
        found.append(
            f"{contrast.hypothesis.title} ({_size(result.study, contrast)}) is too small for {problem}. Use "
            f"{use_method('moderated_test')}, which shares variances across features."
        )
    return found


def _size(study: Study, contrast: Comparison) -> str:
    reference, group = contrast.hypothesis.sizes
    size, subjects = f"{group} against {reference} samples", study.columns.subjects
    if not subjects:
        return size
    units = f"units of {subjects[0].name!r}" if subjects[1:] else "subjects"
    return f"{size} from {len(np.unique(contrast.units.owners))} {units}"
