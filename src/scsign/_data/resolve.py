"""The one resolver: a container and the shared arguments in, checked counts and a design out."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from scsign._counts import scale
from scsign._counts.depth import Reads
from scsign._counts.matrices import open_table
from scsign._counts.table import Table
from scsign._data.container import as_list, check_unique_names, matrix, modality, sample_column, term_columns
from scsign._data.feature_columns import ENTERS_AS
from scsign._data.library_sizes import checked_library_size, totals, warn_of_doubtful_depth
from scsign._design.columns import build_design, choose_levels, exposure_codes, halves, is_missing
from scsign._design.design import Design
from scsign._infer.result import CORRECTIONS
from scsign._messages import check_choice, listing, warn
from scsign._types import Container, Flags, Floats, Ints, Seed

WHOLE_COUNTS = (scale.COUNTS,)
ABUNDANCES = (scale.COUNTS, scale.FRACTIONAL, scale.RELATIVE)
ANY_VALUES = (*ABUNDANCES, scale.LOGGED, scale.SIGNED, scale.BINARY)


@dataclass(frozen=True)
class Study:
    """The samples that take part, with every feature."""

    adata: AnnData
    table: Table
    design: Design
    scale: str
    may_be_logs: bool
    row_sums: Floats
    library_size: Floats
    """`obs["library_size"]` if it holds for these counts, else the row sums."""
    totals: Floats
    """What a feature's share is a share of; 1 for values that are not compositional."""
    reads: Reads
    seen: Ints
    """Levels by features: the number of samples with a non-zero value."""
    usable: Ints
    """The same, less the counts under the detection floor if the method takes those for zeros."""
    min_prevalence: float
    left_out: dict[str, str]
    """The reason for each sample of the compared levels that takes no part."""
    borrowed: dict[str, pd.Series]
    """The columns that are features of some modality, by name."""
    params: dict[str, Any]
    """The shared arguments, as they are stored."""

    @property
    def samples(self) -> pd.Index:
        return self.adata.obs_names[self.table.rows]

    def common(self, level: int | None = None, reference: int = 0) -> Flags:
        """Flag the features that are seen often enough: in all samples, or in two levels."""
        levels = slice(None) if level is None else [reference, level]
        seen = self.seen[levels].sum(axis=0)
        return (seen > 0) & (seen / self.design.sizes[levels].sum() >= self.min_prevalence)

    def testable(self, level: int | None = None, reference: int = 0) -> Flags:
        """Flag those of them that reach the detection floor."""
        levels = slice(None) if level is None else [reference, level]
        return self.common(level, reference) & self.usable[levels].any(axis=0)

    def testable_in_any_pair(self) -> Flags:
        """Flag what some two levels could test. Which is the reference makes no difference."""
        return reduce(np.logical_or, (self.testable(*pair) for pair in combinations(range(len(self.seen)), 2)))


def resolve(
    data: Container,
    groupby: str,
    *,
    reference: object,
    groups: Sequence[object] | None,
    covariates: Sequence[str],
    subject: str | None,
    layer: str | None,
    mod: str | None,
    min_prevalence: float,
    published: bool,
    n_jobs: int | None,
    accepts: Collection[str],
    exclude: dict[str, Flags] | None = None,
) -> Study:
    """Check a call's input without changing it.

    `accepts` lists the scales that the method can use. `exclude` maps a reason to further samples to leave out.
    """
    adata = modality(data, mod)
    _check_container(adata)
    _check_numbers(min_prevalence, n_jobs)
    exposure = sample_column(data, mod, groupby, "groupby")
    terms = {term: term_columns(data, mod, term, "covariates") for term in as_list(covariates)}
    subjects = None if subject is None else sample_column(data, mod, subject, "subject")
    levels = choose_levels(exposure, reference, None if groups is None else as_list(groups))

    named = [exposure, *(column for columns in terms.values() for column in columns)]
    reasons = {f"missing {column.name}": is_missing(column) for column in [*named, subjects] if column is not None}
    compared = np.ones(adata.n_obs, dtype=bool) if levels is None else exposure_codes(exposure, levels) >= 0
    left_out: dict[str, str] = {}
    keep = _leave_out(compared | is_missing(exposure), reasons | (exclude or {}), adata.obs_names, left_out)

    whole = open_table(matrix(adata, layer))

    def scan() -> scale.Profile:
        if not keep.any():
            raise ValueError(f"No sample is left to test. Reasons: {listing(dict.fromkeys(left_out.values()))}.")
        codes = halves(exposure[keep]) if levels is None else exposure_codes(exposure[keep], levels)
        return scale.profile(whole.take(samples=keep), codes, adata.obs_names[keep], adata.var_names, n_jobs=n_jobs)

    profile = scan()
    found = check_scale(profile, accepts, adata, layer)
    if scale.SIGNED not in accepts and not profile.row_sums.all():
        empty = np.isin(np.arange(adata.n_obs), np.flatnonzero(keep)[profile.row_sums == 0])
        keep = _leave_out(keep, {"no counts": empty}, adata.obs_names, left_out)
        profile = scan()

    kept_terms = {term: [column[keep] for column in columns] for term, columns in terms.items()}
    kept_subjects = None if subjects is None else subjects[keep]
    design = build_design(exposure[keep], levels, kept_terms, kept_subjects, guarded=not published)
    table, floored = whole.take(samples=keep), not published and scale.SIGNED not in accepts
    sizes = profile.row_sums
    wholes = np.ones_like(sizes)
    if scale.SIGNED not in accepts:
        sizes = checked_library_size(adata, layer, table, profile.row_sums, found)
        if found != scale.RELATIVE:
            warn_of_doubtful_depth(adata, table, sizes, profile.row_sums, design.codes)
        wholes = totals(sizes, profile.row_sums, found)
    study = Study(
        adata=adata,
        table=table,
        design=design,
        scale=found,
        may_be_logs=found not in ABUNDANCES or profile.could_be_logs,
        row_sums=profile.row_sums,
        library_size=sizes,
        totals=wholes,
        reads=profile.reads,
        seen=profile.seen,
        usable=scale.seen_above_floor(table, profile, design.codes, n_jobs=n_jobs) if floored else profile.seen,
        min_prevalence=min_prevalence,
        left_out=left_out,
        borrowed={str(column.name): column[keep] for column in named if ENTERS_AS in column.attrs},
        params={
            "groupby": groupby,
            "reference": None if levels is None else levels[0],
            "groups": None if levels is None else list(levels[1:]),
            "covariates": list(terms),
            "subject": subject,
            "layer": layer,
            "min_prevalence": float(min_prevalence),
        },
    )
    _check_something_to_test(study)
    if idle := [term for term in terms if term not in design.covariate_terms]:
        warn(f"The covariate {listing(idle)} is constant or repeats the others in these samples, so it has no effect.")
    return study


def choose_correction(correction: str | None, *, original: str | None = None) -> str:
    """The user's choice, else the original's if it is being followed, else Benjamini-Hochberg."""
    return (original or "benjamini-hochberg") if correction is None else correction


def check_decision(alpha: float, correction: str, key_added: str) -> None:
    """Check, before any work, the shared arguments that say how results are called and stored."""
    if not isinstance(alpha, Real) or not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1, not {alpha!r}.")
    check_choice("correction", correction, CORRECTIONS)
    if not isinstance(key_added, str) or not key_added.strip(".") or "/" in key_added or "\\" in key_added:
        raise ValueError(f"key_added={key_added!r} cannot be saved. Use text without a slash.")
    if f"{key_added}_frame" == "reference_frame":
        raise ValueError("key_added='reference' would overwrite var['reference_frame']. Choose another key.")


def seed_of(rng: Seed) -> int:
    """One whole number that stands for `rng`, so that the stored parameters repeat the run."""
    if isinstance(rng, Integral) and 0 <= int(rng) < 2**63:
        return int(rng)
    return int(np.random.default_rng(rng).integers(2**63))


def _check_container(adata: AnnData) -> None:
    if not adata.n_obs or not adata.n_vars:
        raise ValueError(f"The table is empty: it has {adata.n_obs} samples and {adata.n_vars} features.")
    if adata.is_view and adata.isbacked:
        raise ValueError("A view of a backed AnnData cannot hold results. Use groups=, or call .to_memory() on it.")
    check_unique_names(adata)


def _check_numbers(min_prevalence: float, n_jobs: int | None) -> None:
    if not isinstance(min_prevalence, Real) or not 0 <= min_prevalence <= 1:
        raise ValueError(f"min_prevalence is a share of samples between 0 and 1, not {min_prevalence!r}.")
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or (n_jobs < 1 and n_jobs != -1)):
        raise ValueError(f"n_jobs must be a positive whole number, or None for all cores, not {n_jobs!r}.")


def _leave_out(keep: Flags, reasons: dict[str, Flags], names: pd.Index, record: dict[str, str]) -> Flags:
    for reason, flags in reasons.items():
        record.update(dict.fromkeys(names[keep & flags], reason))
        keep = keep & ~flags
    return keep


def check_scale(profile: scale.Profile, accepts: Collection[str], adata: AnnData, layer: str | None) -> str:
    """Name the table's scale, and refuse it if the method cannot use it."""
    found = scale.LOGGED if scale.is_logged(profile, adata.uns, layer) else profile.scale
    if found in accepts:
        return found
    others = [name for name in adata.layers if name not in (None, layer)]
    remedy = f"Name the raw counts with layer= (the other layers are: {listing(others) or 'none'})"
    if found in ABUNDANCES:
        problem = "this method models the sampling of whole reads"
        remedy += ", or use sign_test, which accepts them"
    else:
        problem = "ratios between features need counts or proportions"
        remedy += ", or, for values that are not compositional, use sign_test with frame='none'"
    place = "X" if layer is None else f"The layer {layer!r}"
    kind = "proportions or other relative abundances" if found == scale.RELATIVE else found
    raise ValueError(f"{place} holds {kind} ({profile.example}), but {problem}. {remedy}.")


def _check_something_to_test(study: Study) -> None:
    for level in range(1, len(study.design.levels)):
        if not study.testable(level).any():
            raise ValueError(
                f"min_prevalence={study.min_prevalence} removes all {study.adata.n_vars} features from the "
                f"comparison of {study.design.levels[level]!r} with {study.design.levels[0]!r}. Lower it."
            )
