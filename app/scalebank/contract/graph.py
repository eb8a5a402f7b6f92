"""The linking graph: how each scale reaches its reference."""

from typing import Literal

from scalebank.contract.base import Answer
from scalebank.contract.parameters import Error


class Node(Answer):
    scale: str
    kind: Literal["calibration", "metric"]
    forms: list[str]
    chain_length: int | None
    """The links that its values rest on, one behind another. Null where it has no route."""
    reference: bool = False
    """Whether it is the active version of a metric."""
    route: list[str]
    """The scales from it to the reference."""
    rests_on: list[str]
    """The calibrations whose bank values its route used as anchors."""
    error: Error | None = None
    """Of its transformation to the reference."""
    budget_used: float | None = None
    """The total error of B as a share of the bank's error budget; null where it is not known."""
    within_budget: bool | None = None


class Edge(Answer):
    source: str
    target: str
    equation: str
    link: str | None
    role: Literal["route", "cross_check", "evidence", "proposed", "definition"]
    anchors: int | None
    weak: str | None = None
    """Why this is a weak connection."""


class Loop(Answer):
    """A cross-check out and the route of record back. Without error and drift it would be the identity."""

    link: str
    scales: list[str]
    equation: str
    A: float
    B: float
    statistic: float | None
    p: float | None
    closes: bool | None
    reason: str | None
    """Why it cannot be tested."""


class Graph(Answer):
    nodes: list[Node]
    edges: list[Edge]
    isolated: list[str]
    """Scales with no route to a metric."""
    isolated_forms: list[str]
    """Forms with responses, none of which are on a metric."""
    loops: list[Loop]
    error_budget: float
