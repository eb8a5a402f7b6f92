from dataclasses import replace

import pytest

from scalebank import irt
from tests.irt.linking.cases import constants, items, seen
from tests.irt.refusals import refusal

TRUTH = items(["2pl"] * 3 + ["grm", "gpcm"])
OLD = seen(TRUTH, "old")


def source_with(position, **changes):
    changed = [*TRUTH[:position], replace(TRUTH[position], **changes), *TRUTH[position + 1 :]]
    return seen(changed, "new", 1.2, 0.4)


@pytest.mark.parametrize(
    ("position", "kept", "categories"),
    [
        (3, [0, 1], (0, 1, 2, None)),
        (3, [0, 1], ()),
        (4, [0, 1], ()),
        (3, [0, 2], (0, 1, None, 2)),
        (3, [1], (None, 0, 1, None)),
        (3, [0, 2], (0, 1, 1, 2)),
        (4, [1, 2], (None, 0, 1, 2)),
    ],
)
def test_the_other_side_is_collapsed_to_match(position, kept, categories):
    b = tuple(TRUTH[position].b[k] for k in kept)
    source, target = source_with(position, b=b, categories=categories), seen(TRUTH, "old", sd=1e-9)
    link = irt.link(source=source, target=target)
    assert constants(link.transformation) == pytest.approx((1.2, 0.4))
    assert link.anchors[position].target.b == pytest.approx(b)
    assert irt.link(source=target, target=source).transformation.A == pytest.approx(1 / 1.2)


def test_a_dropped_threshold_takes_its_error_with_it():
    source, target = source_with(3, b=TRUTH[3].b[1:], categories=(None, 0, 1, 2)), seen(TRUTH, "old", sd=0.05)
    one_row = replace(
        target, uncertainty=target.uncertainty.scaled(1.0 * (target.values == target.items[3].b[0]))
    )
    assert constants(irt.link(source=source, target=one_row).error.sampling) == (0, 0)


@pytest.mark.parametrize("model", ["rasch", "1pl", "grm", "gpcm"])
def test_models_with_the_same_curve_match(model):
    assert irt.link(source=source_with(0, model=model), target=OLD).transformation.A == pytest.approx(1.2)


@pytest.mark.parametrize(
    ("position", "changes", "code"),
    [
        (0, {"model": "3pl", "c": 0.2}, "anchor_models_differ"),
        (3, {"model": "gpcm"}, "anchor_models_differ"),
        (3, {"b": (0.0,), "categories": ()}, "anchor_categories_differ"),
        (3, {"b": (0.0, 1.0), "categories": (), "first_code": 1}, "anchor_categories_differ"),
        (4, {"b": (0.0, 1.0), "categories": (0, 1, None, 2)}, "anchor_categories_differ"),
    ],
)
def test_other_differences_are_refused_by_name_unless_left_out(position, changes, code):
    source, name = source_with(position, **changes), TRUTH[position].item
    refused = refusal(irt.link, source=source, target=OLD)
    assert (refused.code, name in refused.message) == (code, True)
    for way in ("exclude", "ineligible"):
        link = irt.link(source=source, target=OLD, **{way: [name]})
        assert [each.item for each in link.left_out] == [name]
        assert name not in [anchor.item for anchor in link.anchors]


RATINGS = [irt.Item(f"R{n}", "grm", 1.5, (n / 5 - 2, n / 5 - 1, n / 9, n / 5 + 1)) for n in range(5)]


def rated(scale, *ranges, coded_from=0):
    """Each item as it is calibrated when only its levels `low` to `high` were chosen."""
    shown = [
        replace(item, b=item.b[low:high], first_code=coded_from + low, categories=())
        for item, (low, high) in zip(RATINGS, ranges, strict=True)
    ]
    return seen(shown, scale)


@pytest.mark.parametrize("coded_from", [0, 1])
def test_an_empty_top_category_is_collapsed_where_other_anchors_show_the_scale(coded_from):
    source = rated("new", (0, 3), (0, 2), (0, 3), (0, 4), (0, 4), coded_from=coded_from)
    target = rated("old", (0, 4), (0, 3), (0, 3), (0, 4), (0, 3))
    link = irt.link(source=source, target=target)
    assert constants(link.transformation) == pytest.approx((1, 0), abs=1e-6)
    assert [len(anchor.target.b) for anchor in link.anchors] == [3, 2, 3, 4, 3]
    assert ("anchors_recoded" in [advice.code for advice in link.advice]) == bool(coded_from)
    together = irt.link_simultaneously([source, target], target="old")
    assert constants(together["new"]) == pytest.approx((1, 0), abs=1e-6)


def test_another_number_of_categories_on_every_anchor_is_another_scale():
    refused = refusal(irt.link, source=rated("new", *[(0, 3)] * 5), target=rated("old", *[(0, 4)] * 5))
    assert refused.code == "anchor_categories_differ"


@pytest.mark.parametrize("rest", [(0, 4), (1, 4)])
def test_the_two_ends_of_one_scale_are_not_matched_a_category_apart(rest):
    able, weak = rated("able", *[(1, 4)] * 3, rest, rest), rated("weak", *[(0, 3)] * 3, (0, 4), (0, 4))
    refused = refusal(irt.link, source=able, target=weak, exclude=["R3", "R4"])
    assert (refused.code, "'R0'" in refused.message) == ("anchor_categories_differ", True)


def test_three_anchors_cannot_show_which_of_them_drifted():
    truth = items(["2pl"] * 3)
    source = seen(truth, "new", sd=0.03, drift={truth[0].item: 0.8})
    said = {advice.code for advice in irt.link(source=source, target=seen(truth, "old", sd=0.03)).advice}
    assert "anchors_disagree" in said
    assert said.isdisjoint({"flags_both_ways", "review_flags"})


def test_near_matches_are_named():
    link = irt.link(source=source_with(1, item="i_1"), target=OLD)
    assert [(near.source, near.target) for near in link.near_matches] == [("i_1", "I01")]
    assert "'i_1' and 'I01'" in link.advice[0].message
    lowered = seen([replace(item, item=item.item.lower()) for item in TRUTH], "new")
    refused = refusal(irt.link, source=lowered, target=OLD)
    assert (refused.code, "'i00' and 'I00'" in refused.message) == ("no_common_items", True)


def test_the_unit_between_rasch_scales_is_the_ratio_of_their_slopes():
    truth = items(["rasch"] * 4 + ["pcm"])
    source = replace(seen(truth, "new", 1, 0.5, sd=0.1), groups=(irt.Group(sd=1.37),))
    renormed = irt.Transformation(source="old", target="m@2", A=0.8, B=1).parameters(
        seen(truth, "old", sd=0.1)
    )
    for transformation in irt.link(source=source, target=renormed).methods.values():
        assert (transformation.A, transformation.error.total.A) == (0.8, 0)


@pytest.mark.parametrize(
    ("code", "arguments"),
    [
        ("too_few_anchors", {"exclude": ["I00", "I01", "I02"]}),
        ("unknown_anchor", {"exclude": "I9"}),
        ("unknown_method", {"method": "best"}),
        ("invalid_option", {"method": "HA1", "weights": "uniform"}),
        ("invalid_option", {"grid_scale": "symmetric"}),
        ("invalid_option", {"weight_sd": float("nan")}),
        ("limit_exceeded", {"points": 10**6}),
    ],
)
def test_refused_requests(code, arguments):
    assert refusal(irt.link, source=seen(TRUTH, "new"), target=OLD, **arguments).code == code


@pytest.mark.parametrize(
    ("code", "method", "changed"),
    [
        ("no_spread", "mean_sigma", lambda item: replace(item, b=(0.3,))),
        ("scales_reversed", "haebara", lambda item: replace(item, a=-item.a)),
        ("link_not_converged", "haebara", lambda item: replace(item, b=(item.b[0] + 900,))),
    ],
)
def test_refused_anchors(code, method, changed):
    source = seen([changed(item) for item in TRUTH[:3]], "new")
    target = replace(source, scale="old") if code == "link_not_converged" else OLD
    refused = refusal(irt.link, source=source, target=target, method=method)
    assert (refused.code, "'new' and 'old'" in refused.message) == (code, True)
