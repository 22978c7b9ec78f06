"""The tests of the community and of clades, which the command adds for a table of taxa."""

import inspect
from argparse import Namespace
from collections.abc import Callable, Iterator
from typing import Any

from scsign import pl, tl
from scsign._data.container import modality
from scsign._many.clades import CladeTest
from scsign._many.community import COMPOSITION, RICHNESS, SHANNON, CommunityTest
from scsign._many.screen import Screen
from scsign._messages import holding_warnings, warn
from scsign._report.overview import tested_composition
from scsign._taxonomy.taxa import shown_taxonomy
from scsign._types import Container, as_list
from scsign.pl._community import Community

TABLES = {CommunityTest.name: "community.tsv", CladeTest.name: "clades.tsv"}
PLOTS: dict[str, dict[str, Callable[..., Any]]] = {
    CommunityTest.name: {"composition": tested_composition, "ordination": pl.ordination, "diversity": pl.diversity},
    CladeTest.name: {"clades": pl.clades},
}
_SUBJECTS = {CommunityTest.name: "The community as a whole was", CladeTest.name: "The taxa at every rank were"}


def add_community(
    options: Namespace, arguments: dict[str, Any], data: Container, mods: list[Any]
) -> tuple[list[tuple[str, Any]], list[str]]:
    """After the test that took `arguments`. Gives the keys and modalities that were tested, and notes on the others."""
    done, notes = [], []
    wanted = options.community and options.method != Screen.name
    for mod in (own for own in mods if wanted and shown_taxonomy(modality(data, own).var) is not None):
        said = list(modality(data, mod).uns[options.method]["warnings"])
        for key, own in (CommunityTest.name, _one_column(arguments)), (CladeTest.name, arguments):
            try:
                _check_suited(key, own)
                with holding_warnings() as held:
                    getattr(tl, key)(data, **_passed_on(own, key) | {"mod": mod})
            except ValueError as refusal:
                notes.append(f"{_SUBJECTS[key]} not tested{f' in {mod}' * bool(mods[1:])}. {refusal}")
                warn(notes[-1])
                continue
            done.append((key, mod))
            for message in held if key == CommunityTest.name else ():  # those of clades repeat the features'
                if message not in said:
                    warn(message)
    return done, notes


def _check_suited(key: str, arguments: dict[str, Any]) -> None:
    if key == CladeTest.name and "cohort" in arguments:
        raise ValueError(
            "That test would take one effect for all cohorts. For a meta-analysis of a rank, use --aggregate."
        )
    if key == CommunityTest.name and arguments.get("curve"):
        raise ValueError("That test cannot fit a curve.")


def _passed_on(arguments: dict[str, Any], key: str) -> dict[str, Any]:
    """Cohorts are adjusted for."""
    taken = inspect.signature(getattr(tl, key)).parameters.keys() - {"published"}
    covariates = dict.fromkeys([*arguments.get("covariates", ()), *as_list(arguments.get("cohort"))])
    return {name: value for name, value in arguments.items() if name in taken} | {"covariates": list(covariates)}


def _one_column(arguments: dict[str, Any]) -> dict[str, Any]:
    """Of several columns, the first is tested and the others are adjusted for."""
    first, *others = as_list(arguments["groupby"])
    found: dict[str, Any] = arguments | {"min_log2fc": None}
    if not others:
        return found
    covariates = [name for name in (*others, *found.get("covariates", ())) if name != first]
    return found | {"groupby": first, "reference": found.get("reference", {}).get(first), "covariates": covariates}


def summaries(data: Container, added: list[tuple[str, Any]]) -> Iterator[str]:
    """Lines for the terminal."""
    for test in (Community.find(data, key, mod) for key, mod in added if key == CommunityTest.name):
        yield f"{CommunityTest.name} on {len(test.samples):,} samples{f' of {test.mod}' * (test.mod is not None)}"
        for row in COMPOSITION, RICHNESS, SHANNON:
            yield f"  {row}: {'; '.join(test.verdicts(row).splitlines())}"
