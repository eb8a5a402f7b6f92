"""A network's request and its result."""

from scalebank.db.formats.base import Format, StorageModel
from scalebank.db.formats.link_evidence import StoredLinkOptions, StoredLinkWarning, StoredMethodLink
from scalebank.db.formats.parameters import StoredTransformation


class StoredNetworkRequest(StoredLinkOptions):
    key: str
    calibrations: list[str]
    target: str
    exclude: list[str]
    simultaneous: list[str]
    most_routes: int


class StoredNetworkEdge(StoredTransformation):
    anchors: int
    flagged: list[str]


class StoredNetworkPath(StoredTransformation):
    path: list[str]
    weight: float


class StoredFormPaths(StorageModel):
    source: str
    chain_length: int
    routes: list[StoredNetworkPath]
    average: StoredTransformation
    simultaneous: list[StoredMethodLink]


class StoredLoopTest(StorageModel):
    statistic: float | None
    df: int | None
    p: float | None
    reason: str | None


class StoredNetworkLoop(StoredTransformation):
    path: list[str]
    sampling: StoredLoopTest
    total: StoredLoopTest


class StoredNetworkResult(StorageModel):
    key: str
    target: str
    options: StoredLinkOptions
    forms: list[StoredFormPaths]
    edges: list[StoredNetworkEdge]
    loops: list[StoredNetworkLoop]
    isolated: list[str]
    advice: list[StoredLinkWarning]
    ineligible: dict[str, str]
    software: str


NETWORK_REQUEST = Format("network_request", StoredNetworkRequest)
NETWORK_RESULT = Format("network_result", StoredNetworkResult)
