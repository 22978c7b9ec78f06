"""The one driver. Every test, cohort, exposure and permutation goes through `fit`."""

from scsign._counts.blocks import serial_blas
from scsign._infer.result import Result
from scsign._infer.study import Study
from scsign._methods.base import Method


def fit(method: Method, study: Study, *, effects: bool = True) -> Result:
    """All steps of a validated method but the last, since a screen adjusts over many results at once.

    Without `effects` only the p-values are needed, which saves about half of the work.
    """
    with serial_blas():
        result = method.fit(study, effects=effects)
        if effects and (plain := method.on_shares) is not None:
            result = result.with_shares(plain.fit(study, effects=False))
    return result


def adjusted(method: Method, result: Result) -> Result:
    """The last step."""
    return result.corrected(method.correction, method.alpha, published=method.published)
