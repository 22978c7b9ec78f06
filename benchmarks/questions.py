"""False discoveries and power for many levels, chosen contrasts, several variables and a least change.

`--small` runs the scenarios with few replicates, for `moderated_test`. The others have enough for `sign_test` too.
"""

import sys
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from design_cases import Case
from harness import load, run
from implant import COHORTS

PAIR = {"contrasts": [("case", "control")]}


class Draft:
    """Real samples in levels of some sizes, and the log factors by which their counts are to be thinned."""

    def __init__(self, cohort: str, seed: int, sizes: dict[str, int]) -> None:
        self.rng, counts = np.random.default_rng(seed), load(cohort).X
        self.obs = pd.DataFrame({"group": np.repeat(list(sizes), list(sizes.values()))}).rename(index=str)
        counts = counts[self.rng.choice(len(counts), len(self.obs), replace=False)]
        self.counts = counts[:, counts.any(axis=0)]
        self.logs, self.truth = np.zeros(self.counts.shape), np.zeros(self.counts.shape[1])
        self._unused = list(self.rng.permutation(np.flatnonzero((self.counts > 0).mean(axis=0) >= 0.2)))
        self._n_common = len(self._unused)

    def of(self, *levels: str) -> np.ndarray:
        return self.obs["group"].isin(levels).to_numpy() * 1.0

    def features(self, share: float) -> list[int]:
        """Common ones that nothing has changed yet."""
        return [self._unused.pop() for _ in range(round(share * self._n_common))]

    def change(self, along: Any, fold: float, share: float = 0.1, *, true: bool = False) -> list[int]:
        chosen = self.features(share)
        self.logs[:, chosen] += np.outer(along, self.rng.choice([-1, 1], len(chosen))) * np.log(fold)
        self.truth[chosen] = true
        return chosen

    def study(self, depth: Any = 1) -> AnnData:
        keep = np.exp(self.logs - self.logs.max(axis=0)) * np.reshape(depth, (-1, 1))
        var = pd.DataFrame({"truth": self.truth}).rename(index=str)
        return AnnData(self.rng.binomial(self.counts, keep), obs=self.obs, var=var)


def levels(cohort: str, seed: int, *, size: int, erratic: str = "", share: float = 1, absent: bool = False) -> Case:
    """Six levels. In an `erratic` one, each count of a share of the features changes by its own factor."""
    others = list("abcd")
    draft = Draft(cohort, seed, dict.fromkeys(["control", "case", *others], size))
    draft.change(draft.of("case"), 10, true=True)
    for level in others:
        draft.change(draft.of(level), 10, 0.05)
    if absent:
        draft.logs[:, draft.features(0.2)] -= 20 * draft.of(*others)[:, None]
    chosen = draft.rng.random(len(draft.truth)) < share
    draft.logs += draft.of(erratic)[:, None] * chosen * draft.rng.uniform(-2, 2, draft.logs.shape)
    if erratic == "case":  # which moves their means
        draft.logs -= draft.of("case")[:, None] * chosen * 0.3
    return draft.study(), dict(PAIR)


def batches(cohort: str, seed: int, *, size: int, depth_ratio: float = 1) -> Case:
    """Two batches, each with wild type and its own mutant. The mutants share most of their changes."""
    draft = Draft(cohort, seed, {"wild": 2 * size, "control": size, "case": size})
    draft.obs["batch"] = second = np.tile(np.repeat([False, True], size), 2)
    shared = draft.change(draft.of("case", "control"), 5, 0.2)
    draft.logs[:, shared] += np.outer(second, draft.rng.choice([-1, 1], len(shared))) * np.log(5)
    draft.change(second, 5, 0.1)
    draft.change(draft.of("case"), 10, true=True)
    return draft.study(np.where(second, 1 / depth_ratio, 1)), PAIR | {"covariates": ["batch"]}


def unbalanced(cohort: str, seed: int, *, size: int) -> Case:
    """Four levels and a batch that tracks the compared two."""
    draft = Draft(cohort, seed, dict.fromkeys(["control", "case", "a", "b"], size))
    draft.obs["batch"] = second = np.concatenate([np.arange(size) < size * own for own in (0.25, 0.75, 0.5, 0.5)])
    draft.change(second, 5, 0.2)
    draft.change(draft.of("case"), 10, true=True)
    return draft.study(), PAIR | {"covariates": ["batch"]}


def weighted(cohort: str, seed: int, *, size: int, depth_ratio: float = 1) -> Case:
    """The mean of three treatments against control. A fifth of the features change so that this mean does not."""
    draft = Draft(cohort, seed, dict.fromkeys(["control", "a", "b", "c"], size))
    draft.change(draft.of("a") - draft.of("b", "c") / 2, 9, 0.2)
    draft.change(draft.of("a", "b", "c"), 10, true=True)
    weights = {"a": 1 / 3, "b": 1 / 3, "c": 1 / 3, "control": -1}
    return draft.study(np.where(draft.of("a"), 1 / depth_ratio, 1)), {"contrasts": {"treated": weights}}


def threshold(cohort: str, seed: int, *, size: int, depth_ratio: float = 1, changed: float = 0.1) -> Case:
    """Three tenths of the features change by exactly the threshold, and count as false."""
    draft = Draft(cohort, seed, {"control": size, "case": size})
    draft.change(draft.of("case"), 2, 0.3)
    draft.change(draft.of("case"), 10, changed, true=True)
    return draft.study(np.where(draft.of("case"), 1 / depth_ratio, 1)), {"min_log2fc": 1}


def variables(cohort: str, seed: int, *, size: int, judged: str) -> Case:
    """A group, a drug and an age that track one another, and each change features of their own."""
    draft = Draft(cohort, seed, {"control": size, "case": size})
    case = draft.of("case")
    draft.obs["drug"] = draft.rng.permuted(
        np.arange(2 * size).reshape(2, -1) % size < [[size / 3], [size / 1.5]], axis=1
    ).ravel()
    draft.obs["age"] = (draft.rng.uniform(size=2 * size) + 0.3 * case) / 1.3
    for name, along in ("group", case), ("drug", draft.obs["drug"]), ("age", draft.obs["age"]):
        draft.change(along, 10, true=name == judged)
    names = sorted(["group", "drug", "age"], key=lambda name: name != judged)
    return draft.study(), {"groupby": names, "reference": {"group": "control"}}


def omnibus(cohort: str, seed: int, *, size: int, n_levels: int = 3, blanks: bool = False) -> Case:
    """One level differs. Blanks have a hundredth of the reads."""
    names = ["control", "case", *map(str, range(2, n_levels))]
    draft = Draft(cohort, seed, dict.fromkeys(names, size) | {"blank": 4})
    draft.change(draft.of("case"), 10, true=True)
    study = draft.study(np.where(draft.of("blank"), 0.01, 1))
    return study, {"groups": names[1:] + ["blank"] * blanks}


def _shared(size: int) -> dict[str, Any]:
    return {
        "weighted": partial(weighted, size=size),
        "weighted, depth": partial(weighted, size=size, depth_ratio=4),
        "threshold": partial(threshold, size=2 * size),
        "threshold, depth": partial(threshold, size=2 * size, depth_ratio=4),
        "threshold, none beyond": partial(threshold, size=2 * size, changed=0),
        "variables, group": partial(variables, size=2 * size, judged="group"),
        "variables, number": partial(variables, size=2 * size, judged="age"),
        "omnibus": partial(omnibus, size=size),
        "omnibus, blanks": partial(omnibus, size=size, blanks=True),
        "omnibus, 8 levels": partial(omnibus, size=max(size // 2, 3), n_levels=8),
    }


LARGE = _shared(20)
SMALL = _shared(3) | {
    "6 levels of 2": partial(levels, size=2),
    "another is erratic": partial(levels, size=2, erratic="a"),
    "its own is erratic": partial(levels, size=2, erratic="case"),
    "in a tenth of the features": partial(levels, size=3, erratic="case", share=0.1),
    "features absent elsewhere": partial(levels, size=3, absent=True),
    "mutants in two batches": partial(batches, size=3),
    "the same, depth": partial(batches, size=3, depth_ratio=4),
    "the same, 15 a group": partial(batches, size=15, depth_ratio=4),
    "unbalanced batch": partial(unbalanced, size=4),
}

if __name__ == "__main__":
    if "--small" in sys.argv:
        sys.argv.remove("--small")
        run("small_questions", SMALL, COHORTS, ["moderated_test"], seeds=44)
    else:
        run("questions", LARGE, COHORTS, ["sign_test", "moderated_test"], seeds=44)
