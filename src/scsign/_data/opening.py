"""From some samples of an AnnData to checked `Counts`."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral, Real

import numpy as np
import pandas as pd
from anndata import AnnData

from scsign._counts import scales
from scsign._counts.counts import Counts
from scsign._counts.depth import Reads
from scsign._counts.intensities import as_amounts, holds_intensities, least_detected, zeros_as_missing
from scsign._counts.lengths import LENGTHS
from scsign._counts.missing import missing_as_zeros, missing_by_sample, with_values
from scsign._counts.profile import MissingValuesError, Profile, sum_rows
from scsign._counts.table import Table
from scsign._data.container import check_unique_names, in_memory
from scsign._data.fingerprints import Fingerprint
from scsign._data.lengths import follows_length, length_corrected
from scsign._data.library_sizes import checked_library_size, totals
from scsign._data.profiles import profile_of
from scsign._data.raw_counts import counts_remedy, raw_remedy
from scsign._messages import counted, either, listing, named, option, use_method, warn
from scsign._methods.base import Method
from scsign._types import Flags


@dataclass(frozen=True)
class Opener:
    """Opens tables of one AnnData for one method."""

    adata: AnnData
    layer: str | None
    method: Method
    n_jobs: int | None
    uses_lengths: bool = True
    """False to repeat a test that did not."""
    left_out: dict[str, str] = field(default_factory=dict)
    """The reason for each sample that has been dropped so far."""

    def counts(self, table: Table, scale: str | None = None) -> tuple[Counts, Fingerprint]:
        """Without the empty samples. `scale` is that which an earlier test found."""
        adata, method = self.adata, self.method
        table, profile, gaps = self._profile(table)
        if scale == scales.INTENSITY or (scale is None and self._holds_intensities(table, profile, gaps is not None)):
            return self._intensities(table, profile)
        if method.missing_values is not None and method.compositional:
            raise ValueError(
                f"{named('missing')} applies only with {option('frame', 'none')} or to intensities, since a share of "
                "the library needs all counts. If a missing count means no reads, set it to 0."
                + either(" For one modality of several, pass missing={name: ...}.", "")
            )
        if gaps is not None and method.missing_values is None:
            if method.compositional and profile.logarithm is not None:  # of reads, which is the cause to name
                check_scale(profile, method.scales, adata, self.layer)
            raise MissingValuesError(f"{gaps} The others seem to be {profile.scale}. {_nan_remedy()}")
        incomplete, table = (None, table) if gaps is None else (table, missing_as_zeros(table))
        by_length = self._corrects_lengths(profile, scale)
        if scale is None:
            scale = (
                check_scale(profile, method.scales, adata, self.layer)
                if method.compositional
                else profile.unframed_scale
            )
            if profile.has_pseudocount and method.compositional and not method.published:
                _refuse_pseudocount(profile, adata)
        fingerprint = Fingerprint.named(adata, table, profile.cells)
        filled = self._without((profile.row_sums <= 0) & method.compositional, "no counts", table)

        table, row_sums = table.take(samples=filled), profile.row_sums[filled]
        sizes = checked_library_size(adata, self.layer, table, row_sums, scale) if method.compositional else row_sums
        counts = Counts(
            table=table,
            samples=adata.obs_names[table.rows],
            var=in_memory(adata.var),
            scale=scale,
            logarithm=None if scale in scales.ABUNDANCES else profile.logarithm,
            row_sums=row_sums,
            library_size=sizes,
            totals=totals(sizes, row_sums, scale) if method.compositional else np.ones(len(sizes)),
            reads=profile.reads.take(filled),
            incomplete=incomplete,
        )
        return length_corrected(adata, counts, compositional=method.compositional) if by_length else counts, fingerprint

    def _profile(self, table: Table) -> tuple[Table, Profile, MissingValuesError | None]:
        """The table without the samples that have no value, its profile, and a refusal in case it has NaN."""
        profile = partial(profile_of, self.adata, declared=self.method.scale, n_jobs=self.n_jobs)
        if self.method.scale in scales.LOG_BASES and self.method.reads_intensities:
            table = with_values(table, lambda logs: np.where(logs == -np.inf, np.nan, logs))
        try:
            return table, profile(table), None
        except MissingValuesError as error:
            gaps = error
        table = table.take(samples=self._without(missing_by_sample(table) == table.shape[1], "no values", table))
        try:
            return table, profile(missing_as_zeros(table)), gaps
        except MissingValuesError as error:
            remedy = f" {_nan_remedy()}" * (self.method.missing_values is None)
            raise MissingValuesError(f"{error} Only NaN can stand for a missing value.{remedy}") from None

    def _holds_intensities(self, table: Table, profile: Profile, has_nan: bool) -> bool:
        """Without a frame, zeros among any amounts lie under the other values, so only NaN needs the question."""
        method = self.method
        if not method.reads_intensities or method.scale in ("counts", "relative"):
            return False
        if not (method.compositional or has_nan):
            return False
        if method.scale is None:
            return holds_intensities(missing_as_zeros(table), profile, has_nan=has_nan, n_jobs=self.n_jobs)
        return profile.logarithm is None or not (profile.logarithm.plus_one or profile.counted)

    def _intensities(self, table: Table, profile: Profile) -> tuple[Counts, Fingerprint]:
        adata, method = self.adata, self.method
        check_scale(replace(profile, scale=scales.INTENSITY), method.scales, adata, self.layer)
        amounts = as_amounts(table, profile.logarithm)
        row_sums = profile.row_sums if profile.logarithm is None else sum_rows(amounts)
        filled = self._without(row_sums <= 0, "no values", table)
        amounts, row_sums = amounts.take(samples=filled), row_sums[filled]
        omitted = method.missing_values == "omit"
        counts = Counts(
            table=amounts,
            samples=adata.obs_names[amounts.rows],
            var=in_memory(adata.var),
            scale=scales.INTENSITY,
            logarithm=profile.logarithm,
            row_sums=row_sums,
            library_size=row_sums,
            totals=row_sums if method.compositional else np.ones(len(row_sums)),
            reads=Reads(np.ones(len(row_sums)), exact=False),
            incomplete=zeros_as_missing(amounts) if omitted else None,
            least_intensity=0.0 if omitted else least_detected(amounts),
        )
        return counts, Fingerprint.named(adata, missing_as_zeros(table), profile.cells)

    def _corrects_lengths(self, profile: Profile, earlier_scale: str | None) -> bool:
        """The published forms give their originals' numbers, and so take the table as it is."""
        if LENGTHS not in self.adata.layers or self.layer == LENGTHS or self.method.published or not self.uses_lengths:
            return False
        if earlier_scale in scales.READS or follows_length(profile, self.layer):
            return True
        if earlier_scale is None and (profile.scale in self.method.scales):
            warn(
                f"The values seem to be {profile.scale}, not reads, so they were not corrected for the effective "
                f"lengths. Test the reads, with {option('scale', 'counts')} if these are they. If the values allow for "
                f"length already, as TPM does, delete the layer {LENGTHS!r}."
            )
        return False

    def _without(self, samples: Flags, reason: str, table: Table) -> Flags:
        return leave_out(np.ones_like(samples), {reason: samples}, self.adata.obs_names[table.rows], self.left_out)


def check_input(adata: AnnData, min_prevalence: float, n_jobs: int | None) -> None:
    """Refuse an object that cannot hold results, and numbers that are out of range."""
    if not adata.n_obs or not adata.n_vars:
        raise ValueError(f"The table is empty: it has {adata.n_obs} samples and {adata.n_vars} features.")
    if adata.is_view and adata.isbacked:
        raise ValueError("A view of a backed AnnData cannot hold results. Use groups=, or call .to_memory() on it.")
    check_unique_names(adata)
    if not isinstance(min_prevalence, Real) or not 0 <= min_prevalence <= 1:
        raise ValueError(f"{named('min_prevalence')} is a share of samples between 0 and 1, not {min_prevalence!r}.")
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or (n_jobs < 1 and n_jobs != -1)):
        raise ValueError(f"{named('n_jobs')} must be a positive whole number, or None for all cores, not {n_jobs!r}.")


def leave_out(keep: Flags, reasons: dict[str, Flags], names: pd.Index, record: dict[str, str]) -> Flags:
    """Unflag the samples for which there is a reason, and record the first."""
    for reason, flags in reasons.items():
        record.update(dict.fromkeys(names[keep & flags], reason))
        keep = keep & ~flags
    if not keep.any():
        raise ValueError(f"No sample is left to test. Reasons: {listing(dict.fromkeys(record.values()))}.")
    return keep


def left_out_warnings(left_out: dict[str, str]) -> list[str]:
    """One for each reason."""
    messages = []
    for reason in dict.fromkeys(left_out.values()):
        samples = [sample for sample, why in left_out.items() if why == reason]
        messages.append(f"Left out {counted(len(samples), 'sample')} ({reason}): {listing(samples, 10)}.")
    return messages


def check_scale(profile: Profile, accepts: Collection[str], adata: AnnData, layer: str | None) -> str:
    """Name the table's scale, and refuse it if the method cannot use it."""
    if (found := profile.scale) in accepts:
        return found
    others = [name for name in adata.layers if name not in (None, layer)]
    remedy = f"Name the raw counts with {option('layer')} (the other layers are: {listing(others) or 'none'})"
    if found == scales.INTENSITY:
        problem = "this method models the sampling of whole reads"
        remedy = f"Use {use_method('moderated_test')}, or if they really are reads, pass {option('scale', 'counts')}"
    elif found in scales.ABUNDANCES:
        problem = "this method models the sampling of whole reads"
        remedy += f", or use {use_method('sign_test')}, which accepts them"
    else:
        problem = "ratios between features need counts or proportions"
        remedy += (
            f", or, for values that are not compositional, use {use_method('sign_test')} with {option('frame', 'none')}"
        )
        if profile.counted or (profile.logarithm and profile.logarithm.plus_one):
            problem += ", and these are logs of reads" * (found == scales.LOGGED)
        elif found in (scales.LOGGED, scales.UNSURE, scales.SIGNED):
            remedy += f". If they are logs of intensities, give their base, as in {option('scale', 'log2')}"
            remedy += (
                f". If they are no logs, say so with {option('scale', 'relative')} or {option('scale', 'intensity')}"
            )
    place = either("X", "The table") if layer is None else f"The layer {layer!r}"
    kind = "proportions or other relative abundances" if found == scales.RELATIVE else found
    raise ValueError(f"{place} holds {kind} ({profile.example}), but {problem}. {remedy}.{raw_remedy(adata)}")


def _refuse_pseudocount(profile: Profile, adata: AnnData) -> None:
    declared = option("scale", "relative" if profile.scale == scales.RELATIVE else "counts")
    raise ValueError(
        "The table has many values at its smallest, and yet hardly any zeros, so it seems to hold a pseudocount. That "
        "is a larger share of a shallow sample than of a deep one, which gives false hits, and no test here needs it. "
        f"Put the zeros back. If nothing was added or filled in, pass {declared}. {counts_remedy(adata)}"
    )


def _nan_remedy() -> str:
    return (
        f"If NaN means no reads, set it to 0. For intensities or their logs, use {use_method('sign_test')} or "
        f"{use_method('moderated_test')} with {option('scale', 'intensity')} or {option('scale', 'log2')}. For other "
        f"values that are not compositional, pass {option('frame', 'none')}, and {option('missing', 'omit')} if NaN "
        f"was not measured, or {option('missing', 'lowest')} if it was too low."
    )
