"""Opening a table that joins several cohorts, each of which may have been made in its own way."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from scsign._counts import scales
from scsign._counts.counts import Counts
from scsign._counts.depth import Reads
from scsign._counts.missing import missing_as_zeros, unreported_as_zeros
from scsign._counts.table import Table
from scsign._data.fingerprints import Fingerprint
from scsign._data.lengths import length_corrected
from scsign._data.opening import Opener
from scsign._design.cohorts import COHORT, cohort_flags, parts_of
from scsign._design.columns import Columns
from scsign._infer.study import Study
from scsign._messages import listing, named, use_method, warn, within


def open_cohorts(
    opener: Opener, table: Table, columns: Columns, known_scales: Mapping[str, str]
) -> tuple[Counts, Fingerprint, dict[str, Counts]]:
    """The counts of all cohorts with their fingerprint, and those of each."""
    cohorts = {}
    for name, flags in cohort_flags(columns.extra[COHORT].iloc[table.rows]).items():
        with within(f"the cohort {name!r}"):
            own = table.take(samples=flags)
            own = (
                own
                if opener.method.scale in scales.LOG_BASES and opener.method.reads_intensities
                else unreported_as_zeros(own)
            )
            cohorts[name] = opener.counts(own, known_scales.get(name))[0]
    parts = list(cohorts.values())
    rows = np.concatenate([own.table.rows for own in parts])
    row_sums, sizes, totals, unit = np.hstack(
        [[own.row_sums, own.library_size, own.totals, own.reads.unit] for own in parts]
    )[:, rows.argsort()]
    kinds = {own.scale for own in parts}
    table = missing_as_zeros(replace(table, rows=np.sort(rows)))
    whole = Counts(
        table=table,
        samples=opener.adata.obs_names[table.rows],
        var=parts[0].var,
        scale=min(kinds.difference(scales.ABUNDANCES) or ({scales.RELATIVE} & kinds) or kinds),
        logarithm=parts[0].logarithm if scales.INTENSITY in kinds else None,
        row_sums=row_sums,
        library_size=sizes,
        totals=totals,
        reads=Reads(unit),
    )
    if any(own.length_factors is not None for own in parts):
        whole = length_corrected(opener.adata, whole, compositional=opener.method.compositional)
    return whole, Fingerprint.of(opener.adata, table), cohorts


def without_idle_cohorts(study: Study) -> Study:
    """Name what each cohort cannot show, and leave out those that can show nothing."""
    parts, contrasts = parts_of(study.plan), study.plan.contrasts
    refusals = [
        f"The cohort {part.cohort!r} takes no part in {contrasts[part.contrast].title}. {part.remarks[0]}"
        for part in parts
        if part.plan is None
    ]
    usable = [part for part in parts if part.plan is not None]
    if np.bincount([part.contrast for part in usable], minlength=1).max() < 2:
        names = listing(dict.fromkeys(part.cohort for part in usable))
        raise ValueError(
            f"{named(COHORT)}: pooling needs two cohorts that can each be tested alone, and "
            f"{study.columns.extra[COHORT].name!r} has {f'only {names}' if names else 'none'}. "
            f"For one study, use {use_method('sign_test')}. {' '.join(refusals[:3])}".rstrip()
        )
    for refusal in refusals:
        warn(refusal)
    for name in [name for name in study.cohorts if all(part.cohort != name for part in usable)]:
        study = study.without(cohort_flags(study.columns.extra[COHORT])[name], f"cohort {name} could not be tested")
    return study
