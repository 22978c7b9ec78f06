"""What the simulators share: reading the source, choosing the changes, and packing the study."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData

from scsign._counts.matrices import open_table
from scsign._counts.scales import WHOLE_COUNTS
from scsign._data.container import matrix, modality
from scsign._data.opening import check_scale
from scsign._data.profiles import profile_of
from scsign._types import Container, Flags, Floats, Ints


def source_counts(source: Container, layer: str | None, mod: str | None) -> tuple[pd.DataFrame, Flags]:
    """The counts without empty samples and features, and flags for the samples that are left."""
    adata = modality(source, mod)
    table = open_table(matrix(adata, layer))
    profile = profile_of(adata, table)
    check_scale(profile, WHOLE_COUNTS, adata, layer)
    samples, features = profile.row_sums > 0, profile.seen > 0
    if samples.sum() < 2:
        raise ValueError("The source needs at least two samples with counts.")
    counts = table.take(samples=samples, features=features).dense()
    return pd.DataFrame(counts, adata.obs_names[samples], adata.var_names[features]), samples


def group_codes(n_per_group: int | Sequence[int], *, most: int | None = None) -> Ints:
    """Each sample's group, with the controls as 0."""
    sizes = np.repeat(n_per_group, 1 if np.ndim(n_per_group) else 2).tolist()
    if not 2 <= len(sizes) <= (most or len(sizes)) or not all(isinstance(n, int) and n > 0 for n in sizes):
        raise ValueError(f"n_per_group must be a positive whole number, or one for each group, not {n_per_group!r}.")
    return np.repeat(np.arange(len(sizes)), sizes)


def check_effects(changed: float, fold: float) -> None:
    """Refuse effects that would make the recorded truth wrong."""
    if not 0 <= changed <= 1:
        raise ValueError(f"changed is a share of the features between 0 and 1, not {changed!r}.")
    if not fold > 1:
        raise ValueError(f"fold must be above 1, not {fold!r}. For a study without effects, use changed=0.")


def directions(n_features: int, chosen: Ints, one_way: bool, rng: np.random.Generator) -> Ints:
    """+1 or -1 for the chosen features, and 0 for the others."""
    truth = np.zeros(n_features, dtype=int)
    truth[chosen] = 1 if one_way else rng.choice([-1, 1], len(chosen))
    return truth


def pack(counts: Ints, codes: Ints, log_fold_change: Floats, features: pd.Index, *, resampled: bool) -> AnnData:
    """`features` names those of the source; if they were `resampled`, the study's get names of their own."""
    levels = ["control", *(["case"] if codes.max() == 1 else (f"case{code}" for code in range(1, codes.max() + 1)))]
    obs = pd.DataFrame({"group": pd.Categorical.from_codes(codes, levels)}, [f"sample{i}" for i in range(len(codes))])
    var = pd.DataFrame({"truth": np.sign(log_fold_change).astype(int), "log_fold_change": log_fold_change}, features)
    if resampled:
        var = var.assign(source_feature=features).set_axis([f"feature{i}" for i in range(len(features))])
    return AnnData(counts.astype(np.int64), obs=obs, var=var)
