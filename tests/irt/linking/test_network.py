"""Many forms: against equateIRT, equateMultiple, sirt and plink, and on made-up forms."""

from itertools import pairwise

import numpy as np
import pytest

from scalebank import irt
from scalebank.contract import network as contract
from scalebank.irt.linking.simultaneous import SIMULTANEOUS_METHODS
from tests.irt.linking.cases import agrees, constants, form, grid_of, items, options, records, seen
from tests.irt.refusals import refusal

NAMES = {
    "haberman": "haberman",
    "multiple_mean_mean": "mean_mean",
    "multiple_item_response_function": "haebara",
    "multiple_test_response_function": "stocking_lord",
}


def along(name, path, record):
    forms = [form(name, scale, record["D"]) for scale in path]
    links = (irt.link(source=one, target=other, options=options(record)) for one, other in pairwise(forms))
    return irt.chain([link.transformation.sampled for link in links])


@pytest.mark.parametrize(("name", "record"), records("chains"))
def test_chains(name, record):
    agrees(along(name, record["path"], record), record)


@pytest.mark.parametrize(("name", "record"), records("averages"))
def test_averages(name, record):
    routes = [along(name, path, record) for path in record["paths"]]
    agrees(irt.average(routes, record["path_weights"]).transformation, record)
    if best := record.get("numpy_with_optimal_weights"):
        agrees(irt.average(routes).transformation, best | {"tolerance": record["tolerance"]})


@pytest.mark.parametrize(("name", "record"), records("identity_tests"))
def test_loops(name, record):
    around = along(name, record["path"], record)
    agrees(around, record)
    test = irt.loop_test(around)
    assert (test.statistic, test.df, test.p) == pytest.approx((record["statistic"], 2, record["p"]), rel=1e-3)


@pytest.mark.parametrize(("name", "record"), records("simultaneous"))
def test_simultaneous(name, record):
    if record["method"] not in NAMES:
        pytest.skip("sirt's joint Haebara estimates item parameters too: another estimator")
    if "item_weights" in record and name == "link_pisa2006_countries":
        pytest.skip("sirt's Haberman weights items by their number of forms: another estimator")
    forms, grid = [form(name, each["source"]) for each in record["forms"]], irt.LinkOptions(**grid_of(record))
    found = irt.link_simultaneously(
        forms, target=record["target"], method=NAMES[record["method"]], options=grid
    )
    for each in record["forms"][1:]:
        agrees(found[each["source"]], each)


TRUTH = {"F0": (1, 0), "F1": (1.1, 0.3), "F2": (0.9, 0.7), "F3": (1.3, -0.4)}


def ring(models=("2pl", "2pl", "grm", "3pl"), sd=0.0, drift=None):
    blocks = [items(models, seed, prefix=f"B{seed}-") for seed in range(4)]
    return [
        seen(blocks[n - 1] + blocks[n], scale, *link, sd=sd, drift=drift if n == 2 else None)
        for n, (scale, link) in enumerate(TRUTH.items())
    ]


@pytest.mark.parametrize("models", [("2pl", "2pl", "grm", "3pl"), ("rasch", "rasch", "pcm")], ids=len)
def test_exact_forms_give_exact_constants_every_way(models):
    network = irt.link_network([*ring(models), seen(items(["2pl"] * 4), "apart")], target="F0")
    assert network.isolated == ("apart",)
    assert [route.path for route in network.forms[1].routes] == [("F2", "F1", "F0"), ("F2", "F3", "F0")]
    for placed in network.forms:
        assert tuple(placed.simultaneous) == SIMULTANEOUS_METHODS
        ways = [placed.average.transformation, *placed.simultaneous.values(), placed.routes[0].transformation]
        assert np.array([constants(way) for way in ways]) == pytest.approx(
            np.tile(TRUTH[placed.source], (6, 1))
        )
    (loop,) = network.loops
    assert (len(loop.path), loop.total.p) == (5, None)


def test_drift_of_a_whole_block_is_seen_only_by_the_loop():
    forms = ring(["2pl"] * 5, sd=0.03, drift={f"B2-{n:02}": 0.5 for n in range(5)})
    answer = contract.link_forms(forms, "F0", contract.NetworkOptions(simultaneous=["haberman"]))
    assert not any(edge.flagged for edge in answer.edges)
    assert [each.code for each in answer.advice] == ["loop_does_not_close"]
    assert sum(route.weight for route in answer.forms[0].routes) == pytest.approx(1)
    assert contract.Network.model_validate_json(answer.model_dump_json()) == answer


def test_routes_over_the_same_items_do_not_shrink_the_anchor_error():
    truth, rng = items(["2pl"] * 14), np.random.default_rng(0)
    forms = [
        seen(truth, scale, *link, sd=0.02, drift={item.item: rng.normal(0, 0.25) for item in truth})
        for scale, link in TRUTH.items()
    ]
    placed = irt.link_network(forms, target="F0", simultaneous=["haebara"]).forms[0]
    direct = irt.link(source=forms[1], target=forms[0]).error.anchors.B
    assert placed.routes[0].transformation.error.anchors.B == pytest.approx(direct)
    assert placed.average.transformation.error.anchors.B == pytest.approx(direct, rel=0.15)
    assert placed.simultaneous["haebara"].error.anchors.B == pytest.approx(direct, rel=0.15)


def test_a_loop_that_closes_by_algebra_is_not_tested():
    truth = items(["2pl"] * 6)
    forms = [seen(truth, scale, *link, sd=0.1) for scale, link in TRUTH.items()]
    network = irt.link_network(
        forms, target="F0", options=irt.LinkOptions(method="mean_mean"), simultaneous=[]
    )
    assert [loop.total.reason for loop in network.loops] == [
        "The loop closes by algebra, whatever the data."
    ] * 3


@pytest.mark.parametrize("method", SIMULTANEOUS_METHODS)
def test_simultaneous_links_follow_a_rescaling_and_ignore_order(method):
    forms, points = ring(sd=0.05), irt.Transformation(source="F0", target="points", A=100, B=500)
    plain = irt.link_simultaneously(forms, target="F0", method=method)["F2"].then(points)
    moved = irt.link_simultaneously(
        [*forms[:0:-1], points.parameters(forms[0])], target="points", method=method
    )["F2"]
    assert constants(moved) == pytest.approx(constants(plain))
    assert constants(moved.error.total) == pytest.approx(constants(plain.error.total), rel=1e-4)


def test_refusals():
    forms, apart = ring(), [seen(items(["2pl"] * 4), scale) for scale in "XY"]
    assert refusal(irt.link_network, forms=forms, target="F9").code == "unknown_scale"
    assert refusal(irt.link_network, forms=forms * 2, target="F0").code == "duplicate_scale"
    assert refusal(irt.link_network, forms=forms, target="F0", exclude=["typo"]).code == "unknown_anchor"
    assert refusal(irt.link_network, forms=[forms[0], forms[2]], target="F0").code == "no_route"
    assert refusal(irt.link_simultaneously, forms=forms + apart, target="F0").code == "no_route"
    few = [apart[0], apart[1].select(["I00", "I01"])]
    assert refusal(irt.link_simultaneously, forms=few, target="X").code == "too_few_anchors"
    one = irt.Transformation(source="a", target="b", A=1, B=0)
    assert refusal(irt.average, routes=[one, one.inverse()]).code == "scales_do_not_meet"
    assert refusal(irt.loop_test, around=one).code == "scales_do_not_meet"
