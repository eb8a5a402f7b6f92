"""Analyses of a bank's records that change nothing in it."""

from pydantic import Field

from scalebank import limits
from scalebank.contract.base import Answer, Key, Name, Number, Request, example
from scalebank.contract.bootstrap import Bootstrap, BootstrapOptions
from scalebank.contract.equating import Equating, EquatingOptions
from scalebank.contract.jobs import Job
from scalebank.contract.network import Network, NetworkOptions
from scalebank.contract.scoring import CompromisedItems, SummingOptions


class NewBootstrap(BootstrapOptions):
    model_config = example(replicates=1000, seed=1)


class BootstrapRun(Answer):
    link: str
    revision: int
    replicates: int
    seed: int
    job: Job
    result: Bootstrap | None
    """Null until the job has succeeded."""


class NewNetwork(NetworkOptions):
    model_config = example(
        key="review-2030", calibrations=["spring-2025", "spring-2026", "spring-2027"], target="spring-2025"
    )

    key: Key
    calibrations: list[Key] = Field(min_length=2, max_length=limits.NETWORK_FORMS)
    target: Key
    """The one among them whose scale the others are linked to."""


class NetworkRecord(Network):
    key: str
    ineligible: dict[str, str]
    """Common items that were no anchors, and why."""
    software: str


class OnScale(Request):
    scale: Name
    """A calibration, or a metric or one of its versions."""
    release: Number | None = None
    """Of a metric. By default, the latest."""
    items: list[Name] | None = Field(default=None, min_length=1, max_length=limits.ITEMS)
    """By default, all that are scored."""


class CurvesRequest(OnScale):
    model_config = example(scale="math", items=["M001", "M002"])

    points: int = Field(default=81, ge=3, le=limits.GRID_POINTS)


class SimulationRequest(OnScale):
    model_config = example(scale="math", items=["M001", "M002"], persons=500, seed=1)

    persons: int = Field(ge=1, le=limits.BATCH)
    mean: float | None = Field(default=None, ge=-1e6, le=1e6)
    """Of theta. By default, this and `sd` are those of the scale's population."""
    sd: float | None = Field(default=None, gt=0, le=1e6)
    seed: int = Field(default=0, ge=0, lt=2**63)


class EquatingRequest(SummingOptions, EquatingOptions):
    metric: Name
    release: Number | None = None
    from_form: Key
    to_form: Key


class FormEquating(CompromisedItems, Equating):
    release: int
    withdrawn: list[str]
    """Links that this release rests on and that were withdrawn later."""
