"""ANCOM."""

from collections.abc import Mapping, Sequence

from scsign._methods.ancom import Ancom
from scsign._run import run
from scsign._types import Container, Contrasts, Seed


def ancom(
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
    cutoff: float | None = None,
    alpha: float = 0.05,
    correction: str | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    key_added: str = "ancom",
) -> None:
    """Call the features whose ratio to most other features differs between groups (Mandal et al. 2015).

    The log ratio of every pair of features is tested, with 1 added to each count. A feature's W is the number of its
    ratios that differ, and it is significant if W reaches a cutoff. There is no p-value. Time grows with the square of
    the features, and at most 50,000 are tested.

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
        `obs` columns to adjust for. Not with `published`.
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
        Give the numbers of scikit-bio and QIIME 2: ANOVA on the counts as they are, a correction within each
        feature's ratios, and a cutoff that follows the largest W. By default, depths are matched, the test allows
        unequal spread, and the correction is for the number of features.
    cutoff
        The share of the other features that W must reach. By default 0.7, or the adaptive rule if `published`.
    alpha
        The level of the corrected tests.
    correction
        `"benjamini-hochberg"`, `"benjamini-yekutieli"`, `"holm"` or `"bonferroni"`. By default the first, or Holm if
        `published`.
    rng
        Taken as by every test. ANCOM draws no random numbers.
    n_jobs
        The number of threads; by default, all cores. It does not change the result.
    key_added
        The name under which results are stored.

    Notes
    -----
    Writes `varm[key_added]` and `uns[key_added]`. In `get.results`,
    `statistic` is W, and `estimate` is the difference in mean clr, in natural logs, positive if higher in `group`.
    Unless `published`, `log2fc` is the ratio of means of :func:`sign_test`, against the bulk of the features.
    `p0_group` to `p100_reference` are percentiles of count + 1. `uns[key_added]["cutoff"]` has each contrast's cutoff
    on W. Three or more levels add `omnibus_statistic` (W over all levels), `omnibus_significant` and `omnibus_clr_f`.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.ancom(adata, "group", reference="ctrl", groups=["high"])
    >>> hits = ss.get.results(adata, "ancom").query("significant")
    """
    run(Ancom, **locals())
