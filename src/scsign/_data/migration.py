"""Reading entries of `uns` that earlier formats wrote. The stored entry itself is never changed."""

from typing import Any


def migrated(entry: dict[str, Any]) -> dict[str, Any]:
    """The entry as the current format would hold it. `format_version` still says how it was saved."""
    return _from_version_1(entry) if entry["format_version"] == 1 else entry


def _from_version_1(entry: dict[str, Any]) -> dict[str, Any]:
    params = entry["params"]
    if entry["method"] == "sign_test":
        # `latent_factors` was stored as True even where it did nothing.
        applied = params["frame"] == "stable" and not params["published"] and params["estimator"] != "marginal"
        params = {**params, "latent_factors": params["latent_factors"] and applied, "shift_sd": None}
    return {**entry, "params": params, "log_shares": []}
