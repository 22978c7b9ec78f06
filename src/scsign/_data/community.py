"""The slots under common names that a test of the community fills, unless they hold something of the user's."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scsign._data.slots import is_community_slot
from scsign._many.community import RICHNESS, SHANNON
from scsign._messages import joined
from scsign._types import Ints

ORDINATION = "X_pcoa"


def community_slots(adata: AnnData, samples: pd.DataFrame, rows: Ints) -> list[dict[str, Any]]:
    """The values for `obs` and for `obsm`, with NaN outside `rows`."""
    whole = samples.set_axis(rows).reindex(np.arange(adata.n_obs))
    wanted = {
        "obs": {name: whole[name].to_numpy() for name in (RICHNESS, SHANNON)},
        "obsm": {ORDINATION: whole.filter(like="pcoa").to_numpy()},
    }
    for place, name in _users_own(adata):
        del wanted[place][name]
    return list(wanted.values())


def unwritten_warnings(adata: AnnData) -> list[str]:
    """Or the user might take their own values for the test's."""
    names = [f"{place}[{name!r}]" for place, name in _users_own(adata)]
    message = f"Your own {joined(names)} stayed unchanged. The test's values are in its entry of uns, under 'samples'."
    return [message] * bool(names)


def _users_own(adata: AnnData) -> list[tuple[str, str]]:
    filled = [("obs", name) for name in (RICHNESS, SHANNON) if name in adata.obs.columns]
    filled += [("obsm", ORDINATION)] * (ORDINATION in adata.obsm)
    return [own for own in filled if not is_community_slot(adata, *own)]
