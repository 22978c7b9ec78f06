"""The sign and rank tests."""

from collections.abc import Mapping, Sequence

from scsign._methods.sign import SignTest
from scsign._run import run
from scsign._types import Container, Contrasts, Seed


def sign_test(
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
    sign: str = "r",
    estimator: str = "conditional",
    frame: str | Sequence[str] | Mapping[str, str | Sequence[str]] | None = None,
    load: str | None = None,
    shift_sd: float | None = None,
    missing: str | Mapping[str, str] | None = None,
    n_bootstrap: int = 0,
    alpha: float = 0.05,
    correction: str | None = None,
    rng: Seed = 0,
    n_jobs: int | None = None,
    key_added: str = "sign_test",
) -> None:
    """Test each feature's ratio to a reference frame, by its ranks or signs (Kodalci and Thas 2023).

    The null hypothesis is that the ratio is as likely to be higher in a `group` sample as in a `reference` sample,
    given the covariates. The estimate is a log odds, positive if the feature is higher in `group`, or per unit of a
    continuous exposure. `log2fc` is the log2 ratio of the groups' winsorized means, and `log2fc_shrunk` its posterior
    mean. No pseudocount is needed. Counts, fractional counts and proportions are accepted.

    Counts cannot say for sure how the unchanged features moved against the library total. The default frame estimates
    that shift, allows for its doubt, and stores it in `uns[key_added]["shift"]`. `share_qvalue` is the result on plain
    shares. A warning appears if another reading of the counts would reverse the direction of most hits.

    Writes `varm[key_added]`, `uns[key_added]`, `var[f"{key_added}_frame"]` and `obs[f"{key_added}_frame_level"]`.
    Read the results with :func:`scsign.get.results`.

    Parameters
    ----------
    data
        Samples in `obs`, features in `var`.
    groupby
        The `obs` column to test. Numbers with more than two values are a continuous exposure, unless `reference`
        or `groups` is given. ``"a:b"`` combines the levels of two columns. A list of columns tests each of them,
        adjusted for the others and corrected on its own, and adds the result column `variable`.
    reference
        The baseline level. It must be given if there are more than two; of two, the first is the default.
        ``"rest"`` compares each level with all other samples, unless a level has that name. If `groupby` is a list,
        this is a dict from a column to its baseline.
    groups
        The levels to compare with it, each on its own; by default all. Samples of other levels take no part.
        Two or more also get an omnibus test, except as published. A level with one sample gets rows with only a status.
    contrasts
        The comparisons to make, in place of a `reference`: a list of ``(group, reference)`` pairs, or a dict from a
        name to weights over the levels, which sum to 0, such as ``{"both": {"a": 0.5, "b": 0.5, "ctrl": -1}}``. Ranks
        can weigh several levels against one, but not against several.
    min_log2fc
        Test whether the absolute `log2fc` exceeds this size, such as 1 for twofold. For a number it is per unit.
    covariates
        `obs` columns to adjust for. ``"a * b"`` adds an interaction. In a MuData they may be in the shared `obs`,
        or be another modality's column or feature: ``"metabolites:butyrate"``. Dates count in days.
        A number with a few values that several samples share, such as a batch's, enters as levels.
    subject
        The `obs` column that names paired or repeated samples. The tested column may vary within subjects or not.
        A list names nested units, outermost first, such as ``["cage", "mouse"]``. The outermost are independent.
        A column that plainly holds such units is refused if you leave it out; ``[]`` says that there are none.
    interaction
        A second column, such as the visit. The test is then of whether the fold change over it differs between the
        groups, and a positive effect means more of a rise in `group`. Numbers with more than two values give a slope.
        Each other visit is compared with `baseline`, and several contrasts also get an omnibus test.
    baseline
        The visit from which changes are taken; by default the first, if the order is plain. Naming it makes numbers
        levels.
    trend
        One test of a rise or fall along the levels, in equal steps. Their order is that of `reference` and `groups`,
        or else of the column's categories or numbers.
    pairwise
        Compare every pair of levels, or of `groups`, and correct over all pairs and features together.
    curve
        Let a number act along a cubic in its ranks. `estimate` then has no sign: it is the log odds between the
        curve's `peak_at` and its `trough_at`. There is no interval or fold change.
    layer
        The layer that holds the counts, if not `X`, or a dict of them by modality.
    scale
        What the table holds, if its values do not settle that: ``"counts"``, ``"relative"``, ``"intensity"``,
        ``"log2"``, ``"ln"`` or ``"log10"``. Intensities, and logs that are declared so, are normalised by the frame
        with no depth matching, and their zeros and NaN mean not detected. Other logs need ``frame="none"``. A dict
        gives each modality its own.
    mod
        The modality of a MuData, or a list of them. Each is tested and corrected on its own. Of the cell types from
        :func:`scsign.pp.pseudobulk`, the default is all.
    min_prevalence
        Features seen in a smaller share of a contrast's samples keep their row but are not tested. Unless `published`,
        those samples count as at most ten times the smallest group, so that a small group's own features are tested.
    published
        Give the numbers of the paper, whose Wald tests do not hold the false discovery rate in small groups or at
        unequal depth. The default matches depth between the groups and uses a score test.
    sign
        ``"r"`` compares ranks in a probabilistic index model; ``"s"`` compares each sample with the feature's median
        in a logistic regression, and has less power. ``"presence"`` tests only whether the feature is seen at
        matched depth, and gives no fold change.
    estimator
        ``"conditional"`` compares samples with equal covariates; ``"ri"`` (regression imputation) averages that
        comparison over the study's covariates; ``"marginal"`` adjusts for nothing.
    frame
        What each feature is divided by: a list of features, such as spike-ins; ``"stable"``, chosen from the data;
        ``"rionorm2"``, the paper's choice; ``"total"``, the library size; or ``"none"``, for values that are not
        compositional. By default `var["reference_frame"]` if it exists, else ``"stable"``, or ``"rionorm2"`` as
        published. Only members of the stable frame are themselves tested. A dict gives each modality its own.
    load
        An `obs` column with each sample's measured total load, to test absolute abundance in place of a frame.
    shift_sd
        How far, in natural logs, the unchanged features may plausibly have shifted against the library total: the
        standard deviation of the stable frame's prior, by default 0.35. A wide one, such as 3, follows the bulk of the
        features even if they scatter. A narrow one, such as 0.03, keeps the shift near 0, as ``frame="total"`` does.
        For a continuous exposure it is per two standard deviations.
    missing
        What NaN means, for intensities or with ``frame="none"``. ``"omit"``: it was not measured, so each feature is
        tested on the samples that have it, which `n_group` and `n_reference` count. ``"lowest"``: it was under a
        detection limit, and without a frame it ranks below all values. By default the gaps of intensities are
        censored, and other NaN is refused. A dict gives each modality its own.
    n_bootstrap
        Take the variance of the published S-sign ``"ri"`` estimator from this many bootstrap samples, in place of
        its influence curve.
    alpha
        The level at which a q-value is significant.
    correction
        ``"benjamini-hochberg"`` (the default), ``"benjamini-yekutieli"``, ``"holm"`` or ``"bonferroni"``, over the
        tested features of each contrast, or with `pairwise` of all together.
    rng
        Seeds the bootstrap. Nothing else is random.
    n_jobs
        Threads; by default all cores. It does not change the result.
    key_added
        Where the results go.

    Examples
    --------
    >>> import scsign as ss
    >>> adata = ss.datasets.example()
    >>> ss.tl.sign_test(adata, "group", reference="ctrl", groups=["high"], covariates=["age", "sex"])
    >>> table = ss.get.results(adata)
    """
    run(SignTest, **locals())
