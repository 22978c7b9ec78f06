"""The tests of the whole community."""

from collections.abc import Mapping, Sequence
from typing import Any

from scsign._data.container import modality, modality_names
from scsign._many.community import DISTANCES, CommunityTest
from scsign._messages import listing
from scsign._run import run
from scsign._types import Container, Contrasts, Seed


def community_test(
    data: Container,
    groupby: str,
    *,
    reference: str | float | None = None,
    groups: Sequence[str | float] | None = None,
    contrasts: Contrasts | None = None,
    min_log2fc: float | None = None,
    covariates: Sequence[str] = (),
    subject: str | Sequence[str] | None = None,
    interaction: str | None = None,
    baseline: str | float | None = None,
    trend: bool = False,
    pairwise: bool = False,
    curve: bool = False,
    layer: str | Mapping[str, str] | None = None,
    scale: str | Mapping[str, str] | None = None,
    mod: str | Sequence[str] | None = None,
    min_prevalence: float = 0.05,
    published: bool = False,
    distance: str = "braycurtis",
    depth: int | None = None,
    n_permutations: int = 999,
    alpha: float = 0.05,
    correction: str | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    key_added: str = "community_test",
) -> None:
    """Test whether the groups differ as a whole: in composition, in dispersion, in richness and in Shannon's index.

    :func:`scsign.get.results` gives four rows for each contrast, and each answers a question of its own.

    - `composition` has one p-value that joins a test for many small changes, one for a few large ones, and one of the
      distances. Beside it stand PERMANOVA's `r2`, its pseudo-F as `statistic`, and `permanova_pvalue`.
    - `dispersion` tests whether the samples of `group` lie farther from their centroid. Its `estimate` is the
      difference in their mean squared distance.
    - `richness` and `shannon` are expected values at a common depth, so nothing is rarefied at random. They get the
      rank test, and their `estimate` is the log odds that a sample of `group` has the higher value.

    The last three have `mean_group` and `mean_reference`. Depth is matched between the groups throughout. There may be
    at most 5,000 samples.

    Writes `uns[key_added]`, `obsm["X_pcoa"]`, `obs["richness"]` and `obs["shannon"]`. If one of the last three holds
    values of your own, it stays as it is. :func:`scsign.pl.ordination` and :func:`scsign.pl.diversity` draw the result.

    Parameters
    ----------
    data
        Counts or proportions. For richness, rare features should not have been filtered out.
    distance
        ``"braycurtis"`` on shares, ``"jaccard"`` on presence, or a key of `obsp` that holds distances of your own, such
        as UniFrac. Their depth cannot be matched.
    depth
        The number of reads at which richness and Shannon's index are compared. Samples with fewer are left out of those
        two rows. By default it is the least depth of any sample that has a tenth of the shallowest group's median.
    n_permutations
        How many to draw. The smallest p-value is one over this number plus one.
    min_prevalence
        Rarer features count in the distances and in the diversity, but their ranks are not used.
    rng
        Seeds the permutations. Nothing else is random.
    groupby, reference, groups, contrasts, covariates, subject, interaction, baseline, trend, pairwise
        As in :func:`scsign.tl.sign_test`, except that `groupby` is one column, and contrasts have no weights.
    layer, scale, mod, alpha, correction, n_jobs, key_added
        Likewise. Only with `pairwise` is there anything to correct over: each row's pairs.
    min_log2fc, curve, published
        Refused, since they are for tests of single features.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.community_test(adata, "group", reference="ctrl", groups=["high"], covariates=["age", "sex"])
    >>> ss.get.results(adata, "community_test")["feature"].tolist()
    ['composition', 'dispersion', 'richness', 'shannon']
    """
    arguments = dict(locals())
    distances = {name: _in_obsp(data, name, distance) for name in modality_names(data, mod)}
    run(CommunityTest, **arguments, distances=distances)


def _in_obsp(data: Container, mod: str | None, distance: str) -> Any:
    if not isinstance(distance, str):
        raise TypeError(f"distance takes a name, not a {type(distance).__name__}. Put a matrix of your own in obsp.")
    stored = modality(data, mod).obsp
    if distance not in DISTANCES and distance not in stored:
        choices = listing([*DISTANCES, *stored], 20)
        raise ValueError(f"distance={distance!r} is not known, nor a key of obsp. Choose from {choices}.")
    return None if distance in DISTANCES else stored[distance]
