"""The evidence of a link's revision."""

from scalebank.db.formats.base import Format, StorageModel
from scalebank.db.formats.calibrations import StoredChiSquareTest
from scalebank.db.formats.parameters import StoredGroup, StoredItem, StoredTransformation


class StoredLinkOptions(StorageModel):
    method: str
    grid_scale: str
    nodes: str
    points: int
    span: float
    weights: str
    weight_sd: float
    information: str
    power: float
    flag_rule: str
    flag_alpha: float
    flag_size: float
    flag_z: float


class StoredMethodLink(StoredTransformation):
    method: str


class StoredCurveDifference(StorageModel):
    maximum: float
    rms: float


class StoredCurveDifferences(StorageModel):
    before: StoredCurveDifference
    after: StoredCurveDifference


class StoredInfluence(StorageModel):
    on_A: float
    on_B: float


class StoredAnchor(StorageModel):
    item: str
    flagged: bool
    used: bool
    causes: list[str]
    test: StoredChiSquareTest | None
    robust_z: float | None
    drift: float
    se_drift: float | None
    shift: float | None
    se_shift: float | None
    effect_size: float
    detectable_drift: float
    influence: StoredInfluence | None
    gaps: StoredCurveDifferences
    testlet: str | None
    content: str | None
    source: StoredItem
    transformed: StoredItem
    target: StoredItem


class StoredIneligibleAnchor(StorageModel):
    item: str
    reason: str


class StoredNearMatch(StorageModel):
    source: str
    target: str


class StoredContentArea(StorageModel):
    content: str
    items: int
    anchors: int


class StoredCoverage(StorageModel):
    items: int
    anchors: int
    share: float
    item_range: tuple[float, float]
    anchor_range: tuple[float, float]
    content: list[StoredContentArea]


class StoredLinkPopulations(StorageModel):
    source: StoredGroup
    transformed: StoredGroup
    target: StoredGroup


class StoredLinkWarning(StorageModel):
    code: str
    message: str


class StoredLinkEvidence(StoredTransformation):
    design: str
    method: str | None
    options: StoredLinkOptions | None
    populations: StoredLinkPopulations
    without_flagged: StoredTransformation | None
    all_anchors: StoredTransformation | None
    methods: list[StoredMethodLink]
    methods_disagree: bool
    flagged: list[str]
    anchors: list[StoredAnchor]
    left_out: list[StoredIneligibleAnchor]
    near_matches: list[StoredNearMatch]
    exclusions_isolated: bool | None
    gaps: StoredCurveDifferences | None
    coverage: StoredCoverage | None
    detectable_drift: float | None
    advice: list[StoredLinkWarning]


LINK_EVIDENCE = Format("link_evidence", StoredLinkEvidence)
