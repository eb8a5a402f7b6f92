"""Many forms: their direct links, each form's routes to a target, the loops, and simultaneous estimates."""

import heapq
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice, pairwise

import numpy as np

from scalebank.errors import Refusal, listing
from scalebank.irt.arrays import Progress
from scalebank.irt.identity import encode_item
from scalebank.irt.linking.advice import Advice
from scalebank.irt.linking.common_items import AnchorLink, link
from scalebank.irt.linking.estimator import anchor_source
from scalebank.irt.linking.jackknife import square_root, unit_of
from scalebank.irt.linking.matching import near_match_advice, near_matches
from scalebank.irt.linking.options import DEFAULT, LinkOptions, encode_options
from scalebank.irt.linking.pairs import FEWEST_ANCHORS
from scalebank.irt.linking.routes import Average, LoopTest, average, chain, loop_test
from scalebank.irt.linking.simultaneous import (
    SIMULTANEOUS_METHODS,
    SimultaneousMethod,
    link_simultaneously,
    target_first,
)
from scalebank.irt.parameters import Parameters
from scalebank.irt.transformation import Transformation
from scalebank.irt.uncertainty import Source, Uncertainty

MOST_ROUTES = 4
_MOST_SEARCH_STEPS = 20_000
_LOOP_ALPHA = 0.01

Steps = Mapping[str, Mapping[str, Transformation]]
"""The direct link from a scale to each of its neighbours."""


@dataclass(frozen=True, slots=True)
class Edge:
    transformation: Transformation
    anchors: int
    flagged: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Route:
    path: tuple[str, ...]
    transformation: Transformation


@dataclass(frozen=True, slots=True)
class Placement:
    """One form's ways to the target. `routes` start with the shortest."""

    source: str
    routes: tuple[Route, ...]
    average: Average
    simultaneous: Mapping[str, Transformation]


@dataclass(frozen=True, slots=True)
class Loop:
    path: tuple[str, ...]
    transformation: Transformation
    sampling: LoopTest
    total: LoopTest


@dataclass(frozen=True, slots=True, kw_only=True)
class Network:
    """`isolated` forms have no route to the target. Every other loop is made up of those in `loops`."""

    target: str
    options: LinkOptions
    forms: tuple[Placement, ...]
    edges: tuple[Edge, ...]
    loops: tuple[Loop, ...]
    isolated: tuple[str, ...]
    advice: tuple[Advice, ...]


def link_network(
    forms: Sequence[Parameters],
    *,
    target: str,
    exclude: Collection[str] = (),
    testlets: Mapping[str, str] | None = None,
    options: LinkOptions = DEFAULT,
    simultaneous: Sequence[SimultaneousMethod] = SIMULTANEOUS_METHODS,
    most_routes: int = MOST_ROUTES,
    progress: Progress | None = None,
) -> Network:
    """Links every two forms that share enough items, by `options`. `exclude`d items are anchors nowhere."""
    ordered, report = target_first(forms, target, exclude), progress or (lambda _: None)
    links, advice = _direct_links(ordered, exclude, testlets, options)
    encoded_forms = [(form.scale, [encode_item(item) for item in form.items]) for form in ordered]
    source = anchor_source(
        [encode_options(options), sorted(exclude), sorted((testlets or {}).items()), encoded_forms]
    )
    edges = tuple(_edges(links, source, lambda done: report(done / 2)))
    steps: dict[str, dict[str, Transformation]] = {form.scale: {} for form in ordered}
    for way in (way for edge in edges for way in (edge.transformation, edge.transformation.inverse())):
        steps[way.source][way.target] = way
    paths = _shortest_paths(steps, target)
    connected = [form for form in ordered if form.scale in paths]
    if len(connected) == 1:
        reasons = " ".join(each.message for each in advice)
        raise Refusal(
            "no_route", f"No form shares {FEWEST_ANCHORS} or more anchors with '{target}'. {reasons}".strip()
        )
    at_once: dict[str, dict[str, Transformation]] = {}
    shared = [name for name in exclude if sum(name in form.by_name for form in connected) > 1]
    for number, method in enumerate(simultaneous):
        report((1 + number / len(simultaneous)) / 2)
        try:
            at_once[method] = link_simultaneously(
                connected, target=target, method=method, exclude=shared, testlets=testlets, options=options
            )
        except Refusal as refusal:
            advice.append(Advice(refusal.code, refusal.message))
    network = Network(
        target=target,
        options=options,
        forms=tuple(_placement(form.scale, steps, paths, most_routes, at_once) for form in connected[1:]),
        edges=edges,
        loops=tuple(_loops(connected, edges, steps, paths)),
        isolated=tuple(form.scale for form in ordered if form.scale not in paths),
        advice=(),
    )
    return replace(network, advice=(*advice, *_advise(network)))


def _direct_links(
    forms: Sequence[Parameters],
    exclude: Collection[str],
    testlets: Mapping[str, str] | None,
    options: LinkOptions,
) -> tuple[deque[AnchorLink], list[Advice]]:
    links, advice = deque[AnchorLink](), []
    for target, source in combinations(forms, 2):
        if near := near_matches(source, target):
            advice.append(
                Advice("near_matches", f"'{source.scale}' and '{target.scale}': {near_match_advice(near)}")
            )
        common = source.by_name.keys() & target.by_name.keys()
        if len(common.difference(exclude)) >= FEWEST_ANCHORS:
            excluded = common.intersection(exclude)
            links.append(
                link(source=source, target=target, exclude=excluded, testlets=testlets, options=options)
            )
    return links, advice


def _edges(links: deque[AnchorLink], source: Source, progress: Progress) -> Iterator[Edge]:
    """Takes each link off `links`, so that only one at a time holds its evidence in memory.

    Routes over the same items err together, and their average gains little. So here all of each link's
    anchor error, and not only its evident part, loads on `source`, which has a column for each unit.
    """
    units = sorted({unit_of(name, each.given.testlets) for each in links for name in each.used})
    columns, count = {unit: column for column, unit in enumerate(units)}, len(links)
    while links:
        progress(1 - len(links) / count)
        each = links.popleft()
        estimator, estimate = each.estimator, each.estimate
        error = estimator.jackknife(estimate)
        if (covariance := error.covariance) is not None:
            # The loadings with this covariance that are nearest to the units' influences.
            own, influences = estimator.unit_influences(estimate)
            left, _, right = np.linalg.svd(influences, full_matrices=False)
            loadings = np.zeros((2, len(columns)))
            loadings[:, [columns[unit] for unit in own]] = square_root(covariance) @ left @ right
            error = Uncertainty(2, {source: loadings})
        whole = estimator.carried(estimate) + error.through(estimator.pairs.to_scales)
        yield Edge(replace(each.transformation, uncertainty=whole), len(each.used), each.flagged)


def _shortest_paths(steps: Steps, target: str) -> dict[str, tuple[str, ...]]:
    paths: dict[str, tuple[str, ...]] = {target: (target,)}
    for scale in (reached := [target]):
        for neighbour in sorted(steps[scale].keys() - paths.keys()):
            paths[neighbour] = (neighbour, *paths[scale])
            reached.append(neighbour)
    return paths


def _paths(source: str, steps: Steps, shortest: Mapping[str, tuple[str, ...]]) -> Iterator[tuple[str, ...]]:
    """The paths to the target that visit no scale twice, shortest first, as far as a bounded search finds."""
    queue: list[tuple[int, int, tuple[str, ...]]] = [(0, 0, (source,))]
    for _ in range(_MOST_SEARCH_STEPS):
        if not queue:
            return
        path = heapq.heappop(queue)[2]
        if len(shortest[path[-1]]) == 1:
            yield path
            continue
        for neighbour in steps[path[-1]].keys() - set(path):
            heapq.heappush(queue, (len(path) + len(shortest[neighbour]), -len(path), (*path, neighbour)))


def _along(path: Sequence[str], steps: Steps) -> Transformation:
    return chain([steps[source][target] for source, target in pairwise(path)])


def _placement(
    source: str,
    steps: Steps,
    shortest: Mapping[str, tuple[str, ...]],
    most_routes: int,
    at_once: Mapping[str, Mapping[str, Transformation]],
) -> Placement:
    routes = tuple(
        Route(path, _along(path, steps))
        for path in islice(_paths(source, steps, shortest), max(1, most_routes))
    )
    mean = average([route.transformation for route in routes])
    return Placement(source, routes, mean, {method: found[source] for method, found in at_once.items()})


def _loops(
    forms: Sequence[Parameters], edges: Sequence[Edge], steps: Steps, shortest: Mapping[str, tuple[str, ...]]
) -> Iterator[Loop]:
    """One for each direct link that lies on no form's shortest path."""
    populations = {form.scale: form.population for form in forms}
    for edge in edges:
        out, back = (
            shortest.get(end, ()) for end in (edge.transformation.source, edge.transformation.target)
        )
        if not out or out[1:] == back or back[1:] == out:
            continue
        meeting = next(scale for scale in out if scale in back)
        path = (*out[out.index(meeting) :: -1], *back[: back.index(meeting) + 1])
        around, population = _along(path, steps), populations[meeting]
        yield Loop(path, around, loop_test(around.sampled, population), loop_test(around, population))


def _advise(network: Network) -> Iterator[Advice]:
    if network.isolated:
        yield Advice(
            "isolated_forms",
            f"No chain of {FEWEST_ANCHORS} or more common items leads from {listing(network.isolated)} "
            f"to '{network.target}'.",
        )
    if flagged := sorted({name for edge in network.edges for name in edge.flagged}):
        yield Advice(
            "review_flags", f"Direct links flag {listing(flagged)}. Link those pairs to see the evidence."
        )
    for loop in network.loops:
        if loop.total.p is not None and loop.total.p < _LOOP_ALPHA:
            yield Advice(
                "loop_does_not_close",
                f"The loop {' > '.join(loop.path)} misses the identity by more than its error. "
                "Look for drift in its anchors before trusting any route along it.",
            )
