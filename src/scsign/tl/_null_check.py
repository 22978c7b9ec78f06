"""Repeating a stored test on permuted labels."""

from collections.abc import Sequence
from numbers import Integral

from scsign._data.container import modality
from scsign._data.default_key import chosen_key
from scsign._data.stored import tested_modalities
from scsign._data.views import detach
from scsign._permuting import check_by_permuting
from scsign._run import seed_of
from scsign._types import Container, Seed


def null_check(
    data: Container,
    key: str | None = None,
    *,
    mod: str | Sequence[str] | None = None,
    n_permutations: int = 100,
    subject: str | Sequence[str] | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
) -> None:
    """Repeat a stored test on permuted labels, to see how often it finds something where there is nothing.

    A test that holds its level has a hit in about `alpha` of the runs, or fewer, for each contrast. Only the samples
    that took part are relabelled. An exposure that is constant within subjects moves between whole subjects, one that
    varies moves within them, and a mixed one does both. With covariates, labels move only between samples of the same
    categories and a like propensity, so that they stay confounded as the real ones are. In an interaction the groups
    move and the visits stay. With nested units, labels move between the units to which they were given. In a
    meta-analysis they move within cohorts. In a screen each exposure is permuted on its own, and all pairs count as one
    contrast.

    Permuting labels also breaks any link between group and depth, or anything else that is not a covariate. A clean
    check therefore does not show that a test copes with groups of unequal depth. In a very small study, some
    permutations are close to the real labels and find the real hits.

    Writes only `uns[key]["null_check"]`, which a rerun of the test discards. It holds `hits` (permutations by
    contrasts), `observed_hits`, `share_with_hits`, `pvalue_histogram` and `observed_histogram` (contrasts by 20 equal
    bins; zeros for ANCOM), `scheme`, `n_permutations`, `n_refused`, `subject` and `rng`.
    :func:`scsign.pl.null_check` draws it.

    Parameters
    ----------
    data
        The AnnData or MuData that was tested.
    key
        The test's `key_added`. By default the only stored result, or else ``"sign_test"``.
    mod
        The modality of a MuData, or a list of them; by default all that hold `key`.
    n_permutations
        The number of runs. Each takes as long as the test did.
    subject
        The `obs` column that names repeated samples, or nested units; by default the test's. It steers only the
        permutations, so it shows what ignoring subjects, as with ``subject=[]``, has cost a test.
    rng
        Seeds the permutations.
    n_jobs
        Threads for each run; by default all cores. It does not change the result.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.sign_test(adata, "group", reference="ctrl", groups=["high"], covariates=["age", "sex"])
    >>> ss.tl.null_check(adata, n_permutations=10)
    >>> adata.uns["sign_test"]["null_check"]["hits"].shape
    (10, 1)
    """
    key = chosen_key(data, key, mod)
    if not isinstance(n_permutations, Integral) or n_permutations < 1:
        raise ValueError(f"n_permutations must be a positive whole number, not {n_permutations!r}.")
    names, seed = tested_modalities(data, key, mod), seed_of(rng)
    subject = subject if subject is None or isinstance(subject, str) else list(subject)
    checks = [check_by_permuting(data, key, name, int(n_permutations), subject, seed, n_jobs) for name in names]
    for name, check in zip(names, checks, strict=True):
        detach(adata := modality(data, name))
        adata.uns[key] = {**adata.uns[key], "null_check": check}  # a new dict, since a view shares its nested ones
