"""The moderated t-test."""

from collections.abc import Mapping, Sequence

from scsign._methods.moderated import ModeratedTest
from scsign._run import run
from scsign._types import Container, Contrasts, Seed


def moderated_test(
    data: Container,
    groupby: str | Sequence[str],
    *,
    reference: str | float | Mapping[str, str | float] | None = None,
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
    frame: str | Sequence[str] | Mapping[str, str | Sequence[str]] | None = None,
    load: str | None = None,
    shift_sd: float | None = None,
    missing: str | Mapping[str, str] | None = None,
    alpha: float = 0.05,
    correction: str | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    key_added: str = "moderated_test",
) -> None:
    """Test each feature's logs with a variance that is shared across features. Use it below 6 samples a group.

    Each variance is shrunk towards those of features with a like mean, as in limma (Smyth 2004), so it runs from two
    replicates, though three are much safer. As in :func:`sign_test`, depth is matched between the groups, and results
    allow for the shift of the unchanged features. That keeps false hits down in sparse tables too. Counts,
    estimated counts, proportions and intensities are accepted, and with ``frame="none"`` any other values. The gaps
    among intensities are censored under a detection limit that is learnt from the table.

    `estimate` is the difference in mean log2(count + 1) at matched depth, which understates the change of a rare
    feature; with a frame, `log2fc` does not. For logs, `estimate` is in their own units, and `log2fc` needs their base.
    The further columns are `df`, the moderated `variance`, `prior_df` and `prior_variance`.

    Writes `varm[key_added]`, `uns[key_added]`, `var[f"{key_added}_frame"]` and `obs[f"{key_added}_frame_level"]`.
    Read the results with ``get.results(data, "moderated_test")``.

    Parameters
    ----------
    data, groupby, reference, groups, covariates, subject
        What is compared, as in :func:`sign_test`. All levels share their variance and the covariates' effects, except
        those that `groups` leaves out. The omnibus test combines pairs of levels by Simes's rule.
    contrasts, min_log2fc
        As in :func:`sign_test`, but any weights that sum to 0 are taken. On logs, these are limma's `contrasts.fit`
        and `treat`.
    interaction, baseline, trend, pairwise, curve
        Further designs, as in :func:`sign_test`.
    layer, scale, mod, min_prevalence
        What is tested, as in :func:`sign_test`.
    published
        Refused, since no paper has this test. For limma's model, test logs with ``frame="none"``.
    frame, load, shift_sd
        What a change is relative to, as in :func:`sign_test`. With ``frame="none"``, logs are tested as they are, and
        amounts are logged. A table that could be either needs `scale`.
    missing
        For intensities, or with ``frame="none"``: ``"omit"`` fits each feature on the samples that have it.
        ``"lowest"`` takes NaN as censored, which is the default for intensities.
    alpha, correction, n_jobs, key_added
        As in :func:`sign_test`.
    rng
        Has no effect, since nothing is random.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.moderated_test(adata, "group", reference="ctrl", groups=["high"])
    >>> table = ss.get.results(adata, "moderated_test")
    """
    run(ModeratedTest, **locals())
