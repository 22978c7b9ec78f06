"""ANCOM-BC."""

from collections.abc import Mapping, Sequence

from scsign._methods.ancombc import Ancombc
from scsign._run import run
from scsign._types import Container, Contrasts, Seed


def ancombc(
    data: Container,
    groupby: str,
    *,
    reference: object = None,
    groups: Sequence[object] | None = None,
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
    conserve: bool | None = None,
    structural_zeros: str | None = None,
    zero_cut: float | None = None,
    write_layer: bool = False,
    alpha: float = 0.05,
    correction: str | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    key_added: str = "ancombc",
) -> None:
    """Test log fold changes after removing the bias of unequal sampling fractions (Lin and Peddada 2020).

    Each feature's ln(count + 1) is regressed on the design. The shift that most features share is taken to be bias
    and is subtracted. The null hypothesis is that a feature moves as those do.

    Parameters
    ----------
    data
        Whole counts, with samples in `obs` and features in `var`.
    groupby
        The `obs` column to test: levels, or a number.
    reference
        The baseline level. It is needed if there are more than two. ``"rest"`` is all other samples.
    groups
        The levels to compare with it; by default all others. Samples of other levels take no part.
    contrasts
        Chosen (group, reference) pairs, as in :func:`sign_test`. Not with `published`.
    min_log2fc
        Refused, as are weights in `contrasts`. Use :func:`sign_test` or :func:`moderated_test`.
    covariates
        `obs` columns to adjust for.
    subject
        The `obs` column that names paired or repeated samples, or a list of nested units, outermost first.
        Not with `published`.
    interaction, baseline, trend, pairwise
        Further designs, as in :func:`sign_test`. Not with `published`.
    curve
        Refused, since only :func:`sign_test` fits curves.
    layer
        The layer that holds the counts, if not `X`, or a dict of them by modality.
    scale
        As in :func:`sign_test`. Only counts are taken, so ``"counts"`` is for those that are refused as something else.
    mod
        The modality of a MuData, or a list of them. Each is tested and corrected on its own.
    min_prevalence
        Features seen in a smaller share of the compared samples are not tested, and are in no ratio.
    published
        Give the numbers of ANCOMBC 1.2.2, but for its bugs. By default, depths are matched, and a t-test with a
        variance that holds in small groups replaces the normal test.
    conserve
        Add the standard error of the bias to each feature's. By default it is added, unless `published`.
    structural_zeros
        When a feature is flagged as missing from a level: `"absent"` (never seen; also the rule for None) or
        `"lower_bound"` (the 95% interval of its prevalence reaches 0). Flagged features are tested like any other,
        unless a rule is named and `published` is set: then a flag on one side only gives p = 0, as in the original.
    zero_cut
        Leave out features with at least this share of zeros. By default none, or 0.9 if `published`.
    write_layer
        Also write the bias-corrected log abundances, which are dense, to `layers[key_added]`.
    alpha
        A feature is significant if its q-value is lower.
    correction
        `"benjamini-hochberg"`, `"benjamini-yekutieli"`, `"holm"` or `"bonferroni"`. By default the first, or Holm if
        `published`.
    rng
        Taken as by every test. ANCOM-BC draws no random numbers.
    n_jobs
        The number of threads; by default, all cores. It does not change the result.
    key_added
        The name under which results are stored.

    Notes
    -----
    Writes `varm[key_added]`, `uns[key_added]` and `obs[f"{key_added}_sampling_fraction"]` (a natural log, up to a
    constant). In `get.results`, `estimate` is the natural log fold
    change, positive if higher in `group`. Unless `published`, `log2fc` is the ratio of means of :func:`sign_test`, less
    this method's bias. Further columns are `estimate_uncorrected`, `structural_zero_group` and
    `structural_zero_reference`. Three or more levels add a Wald test (`omnibus_statistic`, `omnibus_pvalue`,
    `omnibus_qvalue`) and one of Williams' type (`omnibus_williams_*`). `uns[key_added]["bias"]` describes the bias.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.ancombc(adata, "group", reference="ctrl", covariates=["age", "sex"])
    >>> hits = ss.get.results(adata, "ancombc").query("significant")
    """
    run(Ancombc, **locals())
