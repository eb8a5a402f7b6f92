"""A link's options, and its constants with all the evidence for them."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import Field, FiniteFloat, StringConstraints, model_validator

from scalebank import irt
from scalebank.contract.base import Answer, Request
from scalebank.contract.parameters import Group, Item, Transformation
from scalebank.irt.linking import options
from scalebank.irt.linking.flags import Cause
from scalebank.irt.linking.latent import pooled_population
from scalebank.irt.linking.result import Design

_DEFAULT = options.DEFAULT


class LinkOptions(Request):
    """How a link through common items is estimated and its anchors are flagged."""

    method: Annotated[str, StringConstraints(max_length=50)] = str(_DEFAULT.method)
    """haebara, stocking_lord, information_weighted_haebara, robust_haebara, mean_mean, mean_sigma or
    mean_geometric_mean; or a variant with its own grid: HA, HA2, HA1, HA0.5, IHA, IHA2, IHA1, IHA0.5."""
    grid_scale: options.GridScale = _DEFAULT.grid_scale
    """The scale that holds the grid of a curve method. Both gives the symmetric criterion."""
    nodes: options.Nodes = _DEFAULT.nodes
    """The kind of grid."""
    points: int = _DEFAULT.points
    """The number of grid points."""
    span: float = _DEFAULT.span
    """An equally spaced grid reaches this many of the population's SDs on each side of its mean."""
    weights: options.Weights = _DEFAULT.weights
    """The weights of the grid points."""
    weight_sd: float = _DEFAULT.weight_sd
    """The SD of normal weights, in the population's SDs."""
    information: options.Information = _DEFAULT.information
    """For information weights: both sides' information on the grid's scale (common), or each on its own."""
    power: float = _DEFAULT.power
    """The p of robust_haebara's Lp loss."""
    flag_rule: options.FlagRule = _DEFAULT.flag_rule
    """wald flags a gap that is both significant and large; robust_z flags outlying difficulties."""
    flag_alpha: float = _DEFAULT.flag_alpha
    """The significance level of the Wald test."""
    flag_size: float = _DEFAULT.flag_size
    """The least gap between an anchor's curves that matters, as a share of its score range."""
    flag_z: float = _DEFAULT.flag_z
    """The cut-off for robust z."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.to_irt()
        return self

    @staticmethod
    def of(chosen: irt.LinkOptions) -> LinkOptions:
        return LinkOptions(**{name: getattr(chosen, name) for name in LinkOptions.model_fields})

    def to_irt(self) -> irt.LinkOptions:
        return irt.LinkOptions(**{name: getattr(self, name) for name in LinkOptions.model_fields})


class MethodLink(Transformation):
    method: str

    @classmethod
    def all_of(cls, links: Mapping[str, irt.Transformation]) -> list[Self]:
        return [cls(**dict(Transformation.model_validate(each)), method=name) for name, each in links.items()]


class WaldTest(Answer):
    statistic: FiniteFloat
    df: int
    p: FiniteFloat


class Gap(Answer):
    """Between two expected-score curves, in score points, over the source's population."""

    maximum: FiniteFloat
    rms: FiniteFloat


class CurveGaps(Answer):
    before: Gap
    after: Gap


class Influence(Answer):
    """The link's constants with the anchor, less those without it."""

    on_A: FiniteFloat
    on_B: FiniteFloat


class Anchor(Answer):
    """The test, drift and effect size compare the anchor with a link on the other unflagged anchors."""

    item: str
    flagged: bool
    used: bool
    """False if a person excluded it."""
    causes: list[Cause]
    """Why it is flagged."""
    test: WaldTest | None
    """Null without covariances; the flag then rests on the effect size."""
    robust_z: FiniteFloat | None
    drift: FiniteFloat
    """Linked source difficulty less target difficulty, on the target scale: positive if now harder."""
    se_drift: FiniteFloat | None
    shift: FiniteFloat | None = None
    """The drift if the slope has not changed. It is more precise, above all for easy and hard items."""
    se_shift: FiniteFloat | None = None
    effect_size: FiniteFloat
    """The root mean square gap between its curves, as a share of its score range."""
    detectable_drift: FiniteFloat
    """The smallest drift that would be flagged with 80% power."""
    influence: Influence | None
    gaps: CurveGaps
    testlet: str | None
    content: str | None
    source: Item
    """These three have only the thresholds that both scales share."""
    transformed: Item
    target: Item


class LeftOut(Answer):
    item: str
    reason: str


class NearMatch(Answer):
    source: str
    target: str


class ContentArea(Answer):
    content: str
    items: int
    anchors: int


class Coverage(Answer):
    """The anchors in use among the source's items. Ranges are of the thresholds, on the target scale."""

    items: int
    anchors: int
    share: FiniteFloat
    item_range: tuple[FiniteFloat, FiniteFloat]
    anchor_range: tuple[FiniteFloat, FiniteFloat]
    content: list[ContentArea]


class Populations(Answer):
    source: Group
    """On the source scale."""
    transformed: Group
    """The source's, on the target scale, with the link's error."""
    target: Group


class Advice(Answer):
    code: str
    message: str


class Link(Transformation):
    """A and B rest on every anchor that no one has excluded, flagged or not."""

    design: Design
    method: str | None
    options: LinkOptions | None
    """Null for a design without anchors."""
    populations: Populations
    without_flagged: Transformation | None
    """The link if the flagged anchors were excluded too. Null if too few would remain."""
    all_anchors: Transformation | None
    """The link as if nothing were excluded."""
    methods: list[MethodLink]
    """The chosen method first. For a joint calibration, these and the two above are the free run's."""
    methods_disagree: bool
    flagged: list[str]
    anchors: list[Anchor]
    left_out: list[LeftOut] = Field(default_factory=list)
    """Common items that are no candidates."""
    near_matches: list[NearMatch] = Field(default_factory=list)
    """Identifiers that look alike, and were not matched."""
    exclusions_isolated: bool | None
    """False if the excluded anchors were no isolated outliers; the error then allows for excluding them."""
    gaps: CurveGaps | None
    """Between the test characteristic curves of the anchors in use."""
    coverage: Coverage | None
    detectable_drift: FiniteFloat | None
    """The median of the anchors'."""
    advice: list[Advice]

    @classmethod
    def of(cls, link: irt.Link, **more: object) -> Self:
        """The whole evidence. `more` gives the fields that a subclass adds."""
        built = {
            "method": link.options and str(link.options.method),
            "options": link.options and LinkOptions.of(link.options),
            "populations": _populations(link),
            "methods": MethodLink.all_of(link.methods),
            **dict(Transformation.model_validate(link.transformation)),
        }
        copied = {name: getattr(link, name) for name in Link.model_fields if name not in built}
        return cls.model_validate(copied | built | more)


def _populations(link: irt.Link) -> dict[str, Group]:
    sides = {"source": link.source, "transformed": link.parameters, "target": link.target}
    return {name: Group.all_of(pooled_population(side))[0] for name, side in sides.items()}
