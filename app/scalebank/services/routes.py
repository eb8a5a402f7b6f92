"""The routes of record: the tree by which a metric's scales reach one another, as of one release."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

from sqlalchemy import select
from sqlalchemy.orm import Session

from scalebank import irt
from scalebank.db.estimates import read_parameters, read_uncertainty
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.links import Link, LinkRevision
from scalebank.db.tables.metrics import Metric, MetricVersion, Release, Route
from scalebank.errors import NotFound
from scalebank.services import scales


def constants(link: Link, revision: LinkRevision) -> irt.Transformation:
    """The revision's transformation, for showing. It leaves out the error, which `Edge.of` loads."""
    return irt.Transformation(source=link.source, target=revision.target, A=revision.A, B=revision.B)


@dataclass(frozen=True)
class Edge:
    """Joins a scale to its parent. The transformation is as recorded, and may point either way."""

    transformation: irt.Transformation
    link: Link | None = None
    revision: LinkRevision | None = None

    @staticmethod
    def of(session: Session, link: Link, revision: LinkRevision) -> Edge:
        uncertainty = read_uncertainty(session, revision.uncertainty_id)
        return Edge(replace(constants(link, revision), uncertainty=uncertainty), link, revision)

    def leaving(self, scale: str) -> irt.Transformation:
        return self.transformation if scale == self.transformation.source else self.transformation.inverse()

    def other_end(self, scale: str) -> str:
        return (
            self.transformation.target if scale == self.transformation.source else self.transformation.source
        )


def definition(metric: Metric, version: MetricVersion) -> irt.Transformation:
    """To a version from the one before it, or to the first from the base calibration."""
    return irt.Transformation(
        source=version.parent or metric.base, target=version.scale, A=version.A, B=version.B
    )


def population(version: MetricVersion) -> irt.Group:
    return irt.Group("reference", version.mean, version.sd)


@dataclass(frozen=True)
class Tree:
    """Its root is the metric's first version. `changes` are edges not yet stored; None cuts a scale off."""

    session: Session
    bank: Bank
    metric: Metric
    release: Release | None
    changes: Mapping[str, Edge | None] = field(default_factory=dict)
    _stored: dict[str, Edge | None] = field(default_factory=dict, repr=False)

    @staticmethod
    def of(session: Session, bank: Bank, metric: Metric, release: int | None = None) -> Tree:
        return Tree(session, bank, metric, scales.release_of(session, metric, release))

    def changed(self, changes: Mapping[str, Edge | None]) -> Tree:
        return replace(self, changes={**self.changes, **changes})

    @property
    def number(self) -> int:
        """The release's number; 0 before the first."""
        return self.release.number if self.release else 0

    @property
    def active(self) -> MetricVersion:
        return self.release.version if self.release else self.metric.versions[0]

    @cached_property
    def versions(self) -> Mapping[str, MetricVersion]:
        return {version.scale: version for version in self.metric.versions}

    def version(self, name: str) -> MetricVersion:
        """A bare key means the active version."""
        if name == self.metric.key:
            return self.active
        if name not in self.versions:
            raise NotFound(
                "scale_not_found", f"There is no '{name}'. The active version is '{self.active.scale}'."
            )
        return self.versions[name]

    def edge(self, scale: str) -> Edge | None:
        if scale in self.changes:
            return self.changes[scale]
        if scale not in self._stored:
            self._stored[scale] = self._load(scale)
        return self._stored[scale]

    def lineage(self, scale: str) -> list[str]:
        """The scale and its ancestors; empty if it does not reach the root."""
        lineage = [scale]
        while edge := self.edge(lineage[-1]):
            lineage.append(edge.other_end(lineage[-1]))
        return lineage if lineage[-1] in self.versions else []

    def routes(self) -> dict[str, Route]:
        """The stored route of every calibration that has one."""
        query = select(Route).where(Route.metric_id == self.metric.id, Route.release <= self.number)
        last = {route.scale: route for route in self.session.scalars(query.order_by(Route.release))}
        return {scale: route for scale, route in last.items() if route.parent}

    def subtree(self, scale: str) -> list[str]:
        """The scale, and the calibrations whose routes pass through it."""
        parents, found = {name: route.parent for name, route in self.routes().items()}, [scale]
        for parent in found:
            found.extend(child for child in parents if parents[child] == parent)
        return found

    def links_behind(self, scale: str) -> list[str]:
        return [edge.link.key for _, edge in self.path(scale, self.active.scale) if edge.link]

    def path(self, source: str, target: str) -> list[tuple[str, Edge]]:
        """Each scale on the way from source to target, with the edge by which it is left."""
        up, down = self.lineage(source), self.lineage(target)
        for scale, lineage in ((source, up), (target, down)):
            if not lineage:
                raise no_route(source, target, scale)
        shared = set(up) & set(down)
        rising = [(scale, edge) for scale in up if scale not in shared and (edge := self.edge(scale))]
        falling = [
            (edge.other_end(scale), edge)
            for scale in down
            if scale not in shared and (edge := self.edge(scale))
        ]
        return rising + falling[::-1]

    def between(self, source: str, target: str) -> irt.Transformation:
        staying = irt.Transformation(source=source, target=source, A=1.0, B=0.0)
        return reduce(
            irt.Transformation.then, (edge.leaving(at) for at, edge in self.path(source, target)), staying
        )

    def chain_length(self, scale: str) -> int:
        return sum(edge.revision.steps for _, edge in self.path(scale, self.active.scale) if edge.revision)

    def error_in_reference_sds(self, scale: str) -> float | None:
        """The total error of B along the scale's route: what the error budget limits."""
        total = self.between(scale, self.active.scale).error.total
        return None if total is None else total.B / self.active.sd

    def refit(self, scale: str) -> LinkRevision | None:
        """The route's revision, where it holds the calibration as estimated again with anchors set free."""
        edge = self.edge(scale)
        refitted = edge and edge.revision and edge.transformation.source == scale and edge.revision.refit_id
        return edge.revision if edge and refitted else None

    def parameters(self, scale: str) -> irt.Parameters:
        """The calibration's parameters in force, on its own scale."""
        if (revision := self.refit(scale)) and revision.refit_id:
            return read_parameters(self.session, revision.refit_id)
        return scales.parameters(self.session, self.bank, scale)

    def _load(self, scale: str) -> Edge | None:
        if version := self.versions.get(scale):
            return Edge(definition(self.metric, version)) if version.parent else None
        if scale == self.metric.base:
            return Edge(definition(self.metric, self.metric.versions[0]))
        last = (
            select(Route.link_revision_id)
            .where(Route.metric_id == self.metric.id, Route.scale == scale, Route.release <= self.number)
            .order_by(Route.release.desc())
            .limit(1)
        )
        query = select(Link, LinkRevision).join(LinkRevision).where(LinkRevision.id == last.scalar_subquery())
        row = self.session.execute(query).first()
        return Edge.of(self.session, *row) if row else None


def trees(session: Session, bank: Bank) -> list[Tree]:
    """Of each of the bank's metrics, at its latest release."""
    metrics = session.scalars(select(Metric).filter_by(bank_id=bank.id).order_by(Metric.id)).all()
    return [Tree.of(session, bank, metric) for metric in metrics]


def tree_holding(session: Session, bank: Bank, scale: str) -> Tree | None:
    metric = scales.metric_reached(session, bank, scale)
    return Tree.of(session, bank, metric) if metric else None


def in_force(session: Session, bank: Bank, scale: str) -> irt.Parameters:
    """A calibration's parameters; where its route estimated them again, those."""
    tree = tree_holding(session, bank, scale)
    return tree.parameters(scale) if tree else scales.parameters(session, bank, scale)


def no_route(source: str, target: str, cut_off: str) -> NotFound:
    return NotFound(
        "no_route",
        f"No approved route leads from '{source}' to '{target}': '{cut_off}' is not connected to the metric. "
        "Link it, and have the link approved.",
    )
