"""What every method says of itself."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

from scsign._counts.scales import DECLARED, SIGNED, WHOLE_COUNTS
from scsign._design.kinds import LINEAR
from scsign._infer.corrections import CORRECTIONS
from scsign._messages import check_choice, named
from scsign._types import Entry

if TYPE_CHECKING:
    from scsign._infer.result import Result
    from scsign._infer.study import Study


FEATURES = "features"


def described(text: str, **parsing: Any) -> Any:
    """A method's own option, with the command's help for it and any further settings for argparse."""
    return field(metadata={"help": text, **parsing})


@dataclass(frozen=True)
class Record:
    """A stored test, for its methods paragraph."""

    entry: Entry
    has_fold_changes: bool
    frame_rule: str | None
    n_members: int | None
    """Of the frame, unless features have been dropped since."""


@dataclass(frozen=True)
class Method(ABC):
    """A test with its options. Each field is an argument of the method's function in `tl`, and is stored."""

    name: ClassVar[str]
    effect: ClassVar[str]
    """The scale of `estimate`, in words."""
    plots: ClassVar[tuple[str, ...]] = ()
    """The functions of `pl` that are for this method alone."""
    designs: ClassVar[frozenset[str]] = LINEAR
    """Those of `_design.kinds` that its default form takes."""
    has_pvalues: ClassVar[bool] = True
    fits_all_levels: ClassVar[bool] = True
    """Whether it has an omnibus test of its own. Otherwise the driver combines its contrasts."""
    shares_variances: ClassVar[bool] = False
    uses_ranks: ClassVar[bool] = False
    subject: ClassVar[str] = "Differential abundance"
    """What its methods paragraph says was tested."""
    tested: ClassVar[str] = FEATURES
    """What the rows of its results are."""

    published: bool
    scale: str | None
    alpha: float
    correction: Any
    rng: int

    def __post_init__(self) -> None:
        if not isinstance(self.alpha, Real) or not 0 < self.alpha < 1:
            raise ValueError(f"{named('alpha')} must lie between 0 and 1, not {self.alpha!r}.")
        if self.scale is not None:
            check_choice("scale", self.scale, DECLARED)
        if self.correction is not None:
            check_choice("correction", self.correction, CORRECTIONS)

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Self:
        """From a call's arguments, or from a stored test's parameters."""
        return cls(**{own.name: arguments[own.name] for own in fields(cls)})

    @classmethod
    def options(cls) -> dict[str, Mapping[str, Any]]:
        """Those that are `described`."""
        return {own.name: own.metadata for own in fields(cls) if own.metadata}

    @property
    def params(self) -> dict[str, Any]:
        """The options that are stored, which are all but the tables that some methods are given."""
        return {own.name: getattr(self, own.name) for own in fields(self) if own.compare}

    @property
    def scales(self) -> Collection[str]:
        """The kinds of table that it takes."""
        return WHOLE_COUNTS

    @property
    def compositional(self) -> bool:
        """Whether a value counts only as a share of its sample."""
        return SIGNED not in self.scales

    @property
    def reads_intensities(self) -> bool:
        """Whether it asks if the table holds intensities. If not, they are amounts like any others."""
        return not self.published

    @property
    def missing_values(self) -> str | None:
        """What it does with missing values, unless it refuses them."""
        return None

    @property
    def columns(self) -> dict[str, str]:
        """The columns of `obs` that its own options name, by option."""
        return {}

    @property
    def on_shares(self) -> "Method | None":
        """The same test on plain shares, if its result is to be given beside this one's."""
        return None

    def omnibus_pairs(self, study: "Study") -> list[tuple[int, int]]:
        """The levels whose contrasts the driver combines, unless it `fits_all_levels`."""
        return study.links

    def validated(self, study: "Study") -> Self:
        """Refuse what cannot be honoured in this study, and fill in the defaults as plain values."""
        correction = self.correction or (self.original_correction(study) if self.published else CORRECTIONS[0])
        return replace(self, published=bool(self.published), alpha=float(self.alpha), correction=correction)

    def original_correction(self, study: "Study") -> str:
        """The default of the published form."""
        return CORRECTIONS[0]

    @abstractmethod
    def fit(self, study: "Study", *, effects: bool) -> "Result":
        """Test each of the study's contrasts, with validated options. Without `effects`, only the calls are read."""

    @classmethod
    @abstractmethod
    def citation(cls, params: Mapping[str, Any]) -> str:
        """Its name in a paper, with the source."""

    @classmethod
    def exclusions(cls, params: Mapping[str, Any]) -> list[str]:
        """Its own reasons to leave a feature out, as words that follow "features that were"."""
        return []

    @classmethod
    @abstractmethod
    def describe(cls, record: Record) -> list[str]:
        """The sentences of the methods paragraph from the model to the decision."""
