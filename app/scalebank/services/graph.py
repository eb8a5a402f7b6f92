"""The linking graph: every scale's route, chain length and error, and the links that check them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from threading import Lock

from cachetools import LRUCache, cached
from sqlalchemy import select
from sqlalchemy.orm import Session, contains_eager, selectinload

from scalebank import irt
from scalebank.contract import graph as contract
from scalebank.contract.base import Role
from scalebank.contract.parameters import Error, StandardErrors
from scalebank.db.formats.parameters import StoredError
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.calibrations import Calibration
from scalebank.db.tables.datasets import Dataset
from scalebank.db.tables.items import Form
from scalebank.db.tables.links import Link
from scalebank.db.tables.metrics import Route
from scalebank.services import banks
from scalebank.services.context import Call, open_bank
from scalebank.services.routes import Edge, Tree, constants, definition, trees

_FEW_ANCHORS = 8
_LOOP_ALPHA = 0.01


def get(call: Call, bank_key: str) -> contract.Graph:
    """Readers see only what has been approved."""
    graph = _remembered(call.session, open_bank(call, bank_key, Role.READER))
    if call.actor.may(bank_key, Role.ANALYST):
        return graph
    return graph.model_copy(update={"edges": [edge for edge in graph.edges if edge.role != "proposed"]})


@cached(LRUCache(64), key=lambda session, bank: bank.head, lock=Lock())
def _remembered(session: Session, bank: Bank) -> contract.Graph:
    return of(session, bank)


def of(session: Session, bank: Bank) -> contract.Graph:
    budget, forms = banks.policy_of(bank).error_budget, _forms(session, bank)
    metrics = trees(session, bank)
    query = select(Link).filter_by(bank_id=bank.id).join(Link.latest).options(contains_eager(Link.latest))
    links = session.scalars(query.where(Link.status.in_(["proposed", "approved"])).order_by(Link.id)).all()
    nodes: dict[str, contract.Node] = {}
    routing: set[int | None] = set()
    for tree in metrics:
        routes = tree.routes()
        routing |= {route.link_revision_id for route in routes.values()}
        nodes |= {node.scale: node for node in _connected(tree, routes, links, forms, budget)}
    roles = {link.key: _role(link, routing, nodes) for link in links}
    isolated = [scale for scale in forms if scale not in nodes]
    placed = {form for node in nodes.values() for form in node.forms}
    answered = select(Form.key).join(Dataset).where(Form.bank_id == bank.id).distinct().order_by(Form.key)
    cut_off = [
        contract.Node(
            scale=scale, kind="calibration", forms=forms[scale], chain_length=None, route=[], rests_on=[]
        )
        for scale in isolated
    ]
    return contract.Graph(
        nodes=[*nodes.values(), *cut_off],
        edges=[
            *(edge for tree in metrics for edge in _definitions(tree)),
            *(_edge(link, roles[link.key]) for link in links),
        ],
        isolated=isolated,
        isolated_forms=[form for form in session.scalars(answered) if form not in placed],
        loops=[
            _loop(tree, link)
            for link in links
            if roles[link.key] == "cross_check"
            for tree in metrics
            if tree.lineage(link.source)
        ],
        error_budget=budget,
    )


def _forms(session: Session, bank: Bank) -> dict[str, list[str]]:
    """The forms behind each finished calibration."""
    query = select(Calibration).filter_by(bank_id=bank.id).options(selectinload(Calibration.datasets))
    calibrations = session.scalars(query.order_by(Calibration.id))
    return {
        each.key: sorted({dataset.form.key for dataset in each.datasets})
        for each in calibrations
        if each.result
    }


def _connected(
    tree: Tree,
    routes: Mapping[str, Route],
    links: Sequence[Link],
    forms: Mapping[str, list[str]],
    budget: float,
) -> Iterator[contract.Node]:
    reference, ways = tree.active.scale, {}
    for scale in tree.versions:
        ways[scale] = [*(at for at, _ in tree.path(scale, reference)), reference]
        yield contract.Node(
            scale=scale,
            kind="metric",
            forms=[],
            chain_length=0,
            reference=scale == reference,
            route=ways[scale],
            rests_on=[],
        )
    unit = tree.between(tree.metric.versions[0].scale, reference).A
    anchor_scales: defaultdict[int | None, list[str]] = defaultdict(list)
    anchor_scales.update((link.latest.id, link.latest.anchor_scales) for link in links)
    for scale, route in routes.items():
        way = [scale]
        while way[-1] in routes:
            way.append(routes[way[-1]].parent or "")
        error = _in_unit(route.error, unit)
        used = None if error.total is None else error.total.B / tree.active.sd / budget
        yield contract.Node(
            scale=scale,
            kind="calibration",
            forms=forms[scale],
            chain_length=route.chain_length,
            route=way[:-1] + ways[way[-1]],
            rests_on=anchor_scales[route.link_revision_id],
            error=error,
            budget_used=used,
            within_budget=used is not None and used <= 1,
        )


def _in_unit(stored: StoredError, unit: float) -> Error:
    """A renorming is exact, so it only multiplies each standard error by its A."""
    sampling, anchors, total = (
        StandardErrors(A=unit * part.A, B=unit * part.B) if part else None
        for part in (stored.sampling, stored.anchors, stored.total)
    )
    return Error(sampling=sampling, anchors=anchors, total=total, reason=stored.reason)


def _role(link: Link, routing: set[int | None], connected: Mapping[str, contract.Node]) -> str:
    if link.status == "proposed":
        return "proposed"
    return "route" if link.latest.id in routing else "cross_check" if link.source in connected else "evidence"


def _definitions(tree: Tree) -> Iterator[contract.Edge]:
    for version in tree.metric.versions:
        step = definition(tree.metric, version)
        yield contract.Edge(
            source=step.source,
            target=step.target,
            equation=step.equation,
            link=None,
            role="definition",
            anchors=None,
        )


def _edge(link: Link, role: str) -> contract.Edge:
    latest, weak = link.latest, None
    if latest.n_anchors is not None and latest.n_anchors < _FEW_ANCHORS:
        weak = f"It rests on only {latest.n_anchors} anchors."
    elif latest.error.total is None:
        weak = "Its error is unknown."
    return contract.Edge(
        source=link.source,
        target=latest.target,
        equation=constants(link, latest).equation,
        link=link.key,
        role=role,
        anchors=latest.n_anchors,
        weak=weak,
    )


def _loop(tree: Tree, link: Link) -> contract.Loop:
    back = link.latest.target, link.source
    around = Edge.of(tree.session, link, link.latest).transformation.then(tree.between(*back))
    test = irt.loop_test(around, tree.parameters(link.source).population)
    return contract.Loop(
        link=link.key,
        scales=[link.source, *(at for at, _ in tree.path(*back)), link.source],
        equation=around.equation,
        A=around.A,
        B=around.B,
        statistic=test.statistic,
        p=test.p,
        reason=test.reason,
        closes=None if test.p is None else test.p >= _LOOP_ALPHA,
    )
