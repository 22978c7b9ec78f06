"""Reading entries of `uns` that earlier formats wrote. The stored entry itself is never changed."""

from typing import Any

from scsign._design.kinds import GROUPS, NUMBER


def migrated(entry: dict[str, Any]) -> dict[str, Any]:
    """The entry as the current format would hold it. `format_version` still says how it was saved."""
    steps = (
        *(_from_version_1, _from_version_2, _from_version_3, _from_version_4),
        *(_from_version_5, _from_version_6, _from_version_7, _from_version_8, _from_version_9),
        _from_version_10,
    )
    for step in steps[entry["format_version"] - 1 :]:
        entry = step(entry)
    return entry


def _from_version_1(entry: dict[str, Any]) -> dict[str, Any]:
    params = entry["params"]
    if entry["method"] == "sign_test":
        # `latent_factors` was stored as True even where it did nothing.
        applied = params["frame"] == "stable" and not params["published"] and params["estimator"] != "marginal"
        params = {**params, "latent_factors": params["latent_factors"] and applied, "shift_sd": None}
    return {**entry, "params": params, "log_shares": []}


def _from_version_2(entry: dict[str, Any]) -> dict[str, Any]:
    """There were only levels against a reference, and numbers."""
    unasked = {"interaction": None, "baseline": None, "trend": False, "pairwise": False, "curve": False}
    return entry | {
        "params": entry["params"] | unasked,
        "design": NUMBER if entry["continuous"] else GROUPS,
        "levels": None if entry["continuous"] else [entry["reference"], *entry["groups"]],
        "references": [entry["reference"]] * len(entry["groups"]),
        "visits": None,
        "followed_to": None,
    }


def _from_version_3(entry: dict[str, Any]) -> dict[str, Any]:
    """Missing values were refused."""
    return entry | {"params": entry["params"] | {"missing": None}} if entry["method"] == "sign_test" else entry


def _from_version_4(entry: dict[str, Any]) -> dict[str, Any]:
    """No test wrote to `obsm`, or to a second key of `varm`."""
    return entry | {"written": {"obsm": [], "varm": []} | entry["written"]}


def _from_version_5(entry: dict[str, Any]) -> dict[str, Any]:
    """Warnings were not kept, which is not the same as having none."""
    return entry | {"warnings": None}


def _from_version_6(entry: dict[str, Any]) -> dict[str, Any]:
    """Results were found in another way, but stored alike."""
    return entry


def _from_version_7(entry: dict[str, Any]) -> dict[str, Any]:
    """Rows bore no stamp, the base of logs was not known, and a numeric covariate was never taken as levels."""
    return entry | {"params": entry["params"] | {"scale": None}, "stamp": None, "logarithm": None, "as_levels": []}


def _from_version_8(entry: dict[str, Any]) -> dict[str, Any]:
    """There were no chosen contrasts and no least change, levels did not share a model, and lengths were not read."""
    return entry | {
        "params": {"min_log2fc": None} | ({} if entry["method"] == "screen" else {"contrasts": None}) | entry["params"],
        "pooled": False,
        "effective_lengths": False,
    }


def _from_version_9(entry: dict[str, Any]) -> dict[str, Any]:
    """No table was read as intensities, and the moderated test filled gaps in."""
    return entry | {"censored": False} if entry["method"] == "moderated_test" else entry


def _from_version_10(entry: dict[str, Any]) -> dict[str, Any]:
    """Every test was of features, and those are stored alike."""
    return entry
