"""ALDEx2."""

from collections.abc import Mapping, Sequence

from scsign._methods.aldex2 import Aldex2
from scsign._run import run
from scsign._types import Container, Contrasts, Seed


def aldex2(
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
    denominator: str | Sequence[str] | None = None,
    n_instances: int = 128,
    gamma: float = 0.0,
    legacy: bool = False,
    alpha: float = 0.05,
    correction: str | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    key_added: str = "aldex2",
) -> None:
    """Test log ratios over Dirichlet instances of the counts, and average the results (Fernandes et al. 2014).

    Each instance is a plausible set of proportions behind the reads. The null hypothesis is that a feature's mean
    log ratio to the geometric mean of the denominator features is the same in the groups.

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
        If `published`, only complete pairs, without covariates.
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
        Give the numbers of ALDEx2 1.35.0, up to Monte Carlo error and but for its bugs. By default, depths are matched
        in each instance, the denominator leaves out features that change, and the variance holds in small groups.
    denominator
        A list of features, or a rule: `"unchanged"` (the stable frame's members; the default), `"all"` (the
        clr; the default if `published`), `"iqlr"` (middling variance), `"lvha"` (low variance and high abundance) or
        `"zero"` (for each level, those seen in it).
    n_instances
        The number of Dirichlet instances.
    gamma
        How uncertain the difference in total abundance between groups is, as a standard deviation in natural logs.
        With 0.5, changes of less than about threefold are no longer called.
    legacy
        With `published`, follow ALDEx2 1.28: average two-sided p-values, and take paired effect sizes from the mean
        and standard deviation.
    alpha
        A feature is significant if its q-value is lower.
    correction
        `"benjamini-hochberg"`, `"benjamini-yekutieli"`, `"holm"` or `"bonferroni"`, applied in each instance. By
        default the first, or Holm if `published` with covariates or a numeric `groupby`.
    rng
        The seed. Draws are tied to the counts of samples and features, not to their names or order.
    n_jobs
        The number of threads; by default, all cores. It does not change the result.
    key_added
        The name under which results are stored.

    Notes
    -----
    Writes `varm[key_added]`, `uns[key_added]` and the denominator's flags in `var[f"{key_added}_frame"]`.
    In `get.results`, `estimate` is the log2 fold change, positive if higher in
    `group`, and `pvalue` and `qvalue` are averages over instances. ALDEx2's own columns are `rab_all`, `rab_group`,
    `rab_reference`, `diff_btw`, `diff_win`, `effect`, `effect_low`, `effect_high` and `overlap`, and, where two-group
    tests apply, `we_ep` and `we_ebh` (Welch) and `wi_ep` and `wi_ebh` (Wilcoxon). Three or more levels add
    `omnibus_statistic`, `omnibus_pvalue` and `omnibus_qvalue` (Kruskal-Wallis, or the linear model's test if there are
    covariates or subjects) and `omnibus_glm_*` (the linear model's).

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.aldex2(adata, "group", reference="ctrl", groups=["high"])
    >>> hits = ss.get.results(adata, "aldex2").query("significant")[["feature", "effect", "qvalue"]]
    """
    run(Aldex2, **locals())
