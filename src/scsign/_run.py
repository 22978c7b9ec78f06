"""A call from its arguments to its stored results: resolve, fit and store, for each modality."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from scsign._data.community import unwritten_warnings
from scsign._data.container import holds_cell_types, modality, modality_names
from scsign._data.opening import left_out_warnings
from scsign._data.resolve import Source, resolve
from scsign._data.storage import Finished, check_key, store, store_untested
from scsign._data.variables import among_columns, each_variable
from scsign._design.checks import TooFewError
from scsign._design.contrasts import Contrast
from scsign._design.kinds import GROUPS, PAIRWISE
from scsign._infer.corrections import simes
from scsign._infer.result import Result
from scsign._infer.size import size_warnings
from scsign._infer.study import Study
from scsign._messages import NotEstimableError, listing, noting_warnings, option, warn, within
from scsign._methods import driver
from scsign._methods.base import Method
from scsign._types import Container, Modalities, Seed

_BY_MODALITY = ("layer", "scale", "frame", "missing", "distances")
Store = Callable[[list[str]], None]
"""Writes a finished job's results, with its warnings."""
Job = Callable[[], Store]


def run(kind: type[Method], /, *, data: Container, mod: Modalities, key_added: str, **arguments: Any) -> None:
    """Take all the arguments of a function in `tl`."""
    refused: list[str | None] = []

    def prepare(name: str | None, given: dict[str, Any]) -> Job:
        method, tests, untested, refusals = kind.of(given), [], [], []
        for own in each_variable(method, given):
            try:
                with nullcontext() if own is given else among_columns(own["groupby"]):
                    source = resolve(data, name, method, own)
            except TooFewError as refusal:
                refusals.append(refusal)
                untested += _untested(refusal.contrasts, own, given)
            else:
                untested += _untested(source.untested, own, given)
                tests.append((method.validated(source.study), source))
        if not tests:
            refused.append(name)
            if not holds_cell_types(data) or set(refused) == set(modality_names(data, mod)):
                raise refusals[0]
        if untested:
            warn(f"There are too few samples to test {listing([own['contrast'] for own in untested], 10)}.")
        if not tests:
            return lambda: partial(store_untested, modality(data, name), key_added, kind.name, untested)
        listed = None if isinstance(given["groupby"], str) else given
        return lambda: partial(store, [_test(*own) for own in tests], key_added, listed, untested)

    run_jobs(prepare, data, mod, key_added, arguments | {"rng": seed_of(arguments["rng"])})


def run_jobs(
    prepare: Callable[[str | None, dict[str, Any]], Job],
    data: Container,
    mod: Modalities,
    key: str,
    arguments: dict[str, Any],
) -> None:
    """All modalities are checked before any is fitted, and nothing is written until every warning is given."""
    names, jobs, stores = modality_names(data, mod), {}, {}
    warnings: dict[str | None, list[str]] = {name: [] for name in names}
    for name in names:
        given = _for_modality(arguments, name, names)
        check_key(modality(data, name), key)
        with _working_on(name, names, warnings[name]):
            jobs[name] = prepare(name, given)
    for name in names:
        with _working_on(name, names, warnings[name]):
            stores[name] = jobs[name]()
    for name in names:
        stores[name](warnings[name])


def _untested(contrasts: list[Contrast], own: dict[str, Any], given: dict[str, Any]) -> list[dict[str, str]]:
    """The words of their rows."""
    variable = {} if own is given else {"variable": own["groupby"]}
    column = f"{own['groupby']}: " * bool(variable)
    return [
        {"group": each.group, "reference": each.reference, "contrast": column + each.name} | variable
        for each in contrasts
    ]


def _test(method: Method, source: Source) -> Finished:
    result = driver.adjusted(method, _with_omnibus(method, driver.fit(method, source.study)))
    for message in [
        *([] if result.study.cohorts else _idle_covariates(result.study)),
        *result.warnings,
        *_too_small(method, result),
        *left_out_warnings(result.study.left_out),
        *([] if result.samples is None else unwritten_warnings(source.adata)),
    ]:
        warn(message)
    return Finished(source, method, result)


def seed_of(rng: Seed) -> int:
    """One whole number that stands for `rng`, so that the stored parameters repeat the run."""
    if isinstance(rng, Integral) and 0 <= int(rng) < 2**63:
        return int(rng)
    return int(np.random.default_rng(rng).integers(2**63))


def _with_omnibus(method: Method, result: Result) -> Result:
    """Combine contrasts that no model joins. The choice of pairs does not depend on the reference."""
    study = result.study
    combined = study.question.crossed or (
        study.plan.joint and (study.counts.of_intensities or not method.fits_all_levels)
    )
    if not combined or len(result.contrasts) == 1 or not method.has_pvalues:
        return result
    contrasts = list(result.contrasts)
    if study.question.kind in (GROUPS, PAIRWISE):
        levels = study.plan.whole.design.levels
        links = {(levels[low], levels[high]): (low, high) for low, high in method.omnibus_pairs(study)}
        sides = [(own.reference, own.group) for own in study.plan.contrasts]
        contrasts = [own for own, pair in zip(contrasts, sides, strict=True) if pair in links]
        plan = study.plan.of_pairs(codes for pair, codes in links.items() if pair not in sides)
        with suppress(NotEstimableError):  # levels that nobody asked to compare may have nothing to test
            contrasts += (
                driver.fit(method, replace(study, plan=plan), effects=False).contrasts if plan.contrasts else []
            )
    statistics, pvalues = (np.array([own.columns[name] for own in contrasts]) for name in ("statistic", "pvalue"))
    columns = {"omnibus_statistic": np.fmax.reduce(np.abs(statistics)), "omnibus_pvalue": simes(pvalues)}
    return replace(result, per_feature=columns)


def _for_modality(arguments: Mapping[str, Any], name: str | None, names: list[str | None]) -> dict[str, Any]:
    """The arguments as they hold for one of the modalities."""
    return {
        each: _own_value(each, value, name, names) if each in _BY_MODALITY else value
        for each, value in arguments.items()
    }


def _own_value(argument: str, value: Any, name: str | None, names: list[str | None]) -> Any:
    """A dict gives each modality its own value, and the default to any that it omits."""
    if not isinstance(value, Mapping):
        return value
    if unknown := [key for key in value if key not in names]:
        raise ValueError(f"{argument} is given for {listing(unknown)}, which mod= does not list.")
    return value.get(name)


@contextmanager
def _working_on(name: str | None, names: list[str | None], warnings: list[str]) -> Iterator[None]:
    """Keep a modality's warnings for its results. If there are several modalities, messages name it."""
    with (
        noting_warnings(warnings, f"In {name!r}: " * bool(names[1:])),
        within(repr(name) if names[1:] else None, f"To test only the others, list them in {option('mod')}."),
    ):
        yield


def _too_small(method: Method, result: Result) -> list[str]:
    if method.shares_variances or result.samples is not None:  # neither judges each feature alone
        return []
    return size_warnings(result, method.name, method.alpha, ranks=method.uses_ranks)


def _idle_covariates(study: Study) -> list[str]:
    idle = study.plan.idle_covariates
    message = f"The covariate {listing(idle)} is constant or repeats the others in these samples, so it has no effect."
    return [message] * bool(idle)
