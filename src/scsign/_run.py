"""The one driver of every test: resolve, fit, correct, store."""

from numbers import Integral
from typing import Any

import numpy as np

from scsign._counts.blocks import serial_blas
from scsign._data.container import modality
from scsign._data.resolve import resolve
from scsign._data.storage import check_key, store, warn_of_left_out
from scsign._infer.result import Result
from scsign._infer.study import Study
from scsign._messages import listing, warn
from scsign._methods.base import Method
from scsign._types import Container, Seed


def run(kind: type[Method], /, *, data: Container, mod: str | None, key_added: str, **arguments: Any) -> None:
    """Take all the arguments of a function in `tl`. Nothing is written until all work and every warning is done."""
    method = kind.of(arguments | {"rng": seed_of(arguments["rng"])})
    check_key(modality(data, mod), key_added)
    source = resolve(data, mod, method, arguments)
    method = method.settled(source.study)
    result = fit(method, source.study)
    for message in [*_idle_covariates(result.study), *result.warnings]:
        warn(message)
    warn_of_left_out(result.study.left_out)
    store(source, key_added, method, result)


def fit(method: Method, study: Study) -> Result:
    """A settled method's corrected result."""
    with serial_blas():
        return method.fit(study).corrected(method.correction, method.alpha)


def seed_of(rng: Seed) -> int:
    """One whole number that stands for `rng`, so that the stored parameters repeat the run."""
    if isinstance(rng, Integral) and 0 <= int(rng) < 2**63:
        return int(rng)
    return int(np.random.default_rng(rng).integers(2**63))


def _idle_covariates(study: Study) -> list[str]:
    idle = [term for term in study.columns.terms if term not in study.plan.whole.design.covariate_terms]
    message = f"The covariate {listing(idle)} is constant or repeats the others in these samples, so it has no effect."
    return [message] * bool(idle)
