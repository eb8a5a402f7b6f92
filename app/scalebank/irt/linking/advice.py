"""Plain statements of what a link's evidence shows, and what to do about it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from scalebank.errors import listing
from scalebank.irt.linking.evidence import COMPARED_METHODS, GAP_THAT_MATTERS, distance
from scalebank.irt.linking.flags import Cause
from scalebank.irt.linking.matching import near_match_advice
from scalebank.irt.linking.options import Method
from scalebank.irt.linking.pairs import FEWEST_ANCHORS
from scalebank.irt.transformation import Transformation

if TYPE_CHECKING:
    from scalebank.irt.linking.result import Link

LEAST_SHARE = 0.2
LOW_POWER = 0.75
"""A link has little power if the drift that it can detect passes this many SDs of the target's population."""


@dataclass(frozen=True, slots=True)
class Advice:
    code: str
    message: str


def advise(link: Link) -> Iterator[Advice]:
    if link.near_matches:
        yield Advice("near_matches", near_match_advice(link.near_matches))
    if link.anchors:
        yield from _on_codes(link)
        yield from _on_flags(link)
        yield from _on_methods(link)
        yield from _on_coverage(link)
    else:
        yield Advice("no_anchor_check", _ASSUMPTIONS[link.design])
    if reason := link.error.reason:
        yield Advice("error_unknown", f"The total error is not known. {reason}")


_ASSUMPTIONS = {
    "stated": "The constants were stated, not estimated here. Check their direction against their source.",
    "common_persons": "The link assumes that the persons did not change between the two sets of items. "
    "Practice, fatigue or growth would pass into it unseen.",
    "equivalent_groups": "The link assumes that the groups were assigned at random. "
    "Any real difference between them would pass into it unseen.",
}


def _on_codes(link: Link) -> Iterator[Advice]:
    if recoded := [
        a.item for a in link.anchors if a.source.first_code != a.target.first_code and a.source.ncat > 2
    ]:
        yield Advice(
            "anchors_recoded",
            f"The codes of {listing(recoded)} start at another number on each scale, and lowest was matched "
            "with lowest. If nobody on one side chose the lowest code, declare first_code and ncat instead.",
        )


def _on_flags(link: Link) -> Iterator[Advice]:
    # Against the link itself: with drift all round, the anchors that happen to agree may lie to one side.
    moved = [anchor for anchor in link.anchors if {Cause.DRIFT, Cause.ROBUST_Z} & set(anchor.causes)]
    drifts = [sum(anchor.transformed.b) - sum(anchor.target.b) for anchor in moved]
    harder, easier = sum(drift > 0 for drift in drifts), sum(drift < 0 for drift in drifts)
    pending = [anchor.item for anchor in link.anchors if anchor.flagged and anchor.used]
    if moved and len(link.anchors) <= FEWEST_ANCHORS:
        yield Advice(
            "anchors_disagree",
            f"The {len(link.anchors)} anchors disagree, and with so few the one that drifted cannot be told: "
            "a flag may be on a stable anchor. Look for a cause in each, or link through more anchors.",
        )
    elif 4 * len(drifts) > len(link.anchors) and 4 * min(harder, easier) >= len(drifts):
        yield Advice(
            "flags_both_ways",
            f"{len(drifts)} of {len(link.anchors)} anchors differ, {harder} harder and {easier} easier. "
            "Drift in both directions largely cancels, and the anchor error allows for it. Keep them "
            "unless you know a cause: excluding them all tends to make the link worse.",
        )
    elif pending:
        effect = "Too few anchors would remain without them."
        if link.without_flagged:
            shift = _moved(link, link.without_flagged)
            effect = f"Excluding them would move scores by about {shift:.2f} SDs."
        yield Advice("review_flags", f"Look for a cause behind the flags on {listing(pending)}. {effect}")
    if link.exclusions_isolated is False:
        yield Advice(
            "exclusions_not_isolated",
            "The excluded anchors are too many to be isolated outliers, or the rest still disagree. "
            "So the error is that of all the candidates, plus the shift that excluding caused.",
        )
    if link.detectable_drift and link.detectable_drift > LOW_POWER * link.target.population.sd:
        yield Advice(
            "low_power",
            f"A typical anchor would be flagged only for a drift of {link.detectable_drift:.2f} or more, "
            "so the lack of a flag says little. More persons would show smaller drift.",
        )


def _moved(link: Link, other: Transformation) -> float:
    """How far `other` is from the chosen method's link on the anchors in use, which `methods` has first."""
    return distance(other, next(iter(link.methods.values())), link.source.population, link.target.population)


def _on_methods(link: Link) -> Iterator[Advice]:
    if link.methods_disagree:
        compared = {name: link.methods[name] for name in COMPARED_METHODS if name in link.methods}
        found = "; ".join(f"{name} gives A = {t.A:.3f}, B = {t.B:.3f}" for name, t in compared.items())
        yield Advice(
            "methods_disagree",
            f"The curve methods disagree on the link from '{link.source.scale}' to '{link.target.scale}': "
            f"{found}. Find the anchors that cause this, rather than choosing a method by its result.",
        )
    if absent := [method for method in Method if method not in link.methods]:
        yield Advice("methods_unavailable", f"These anchors give no link by {listing(absent)}.")
    if (
        link.design == "joint_calibration"
        and (shift := _moved(link, link.transformation)) >= GAP_THAT_MATTERS
    ):
        yield Advice(
            "free_run_differs",
            f"Linking the free calibration would move scores by about {shift:.2f} SDs. "
            "Check the anchors that were held equal.",
        )


def _on_coverage(link: Link) -> Iterator[Advice]:
    if not (coverage := link.coverage):
        return
    if coverage.share < LEAST_SHARE:
        yield Advice(
            "small_anchor_share",
            f"The anchors are {coverage.anchors} of {coverage.items} items; a fifth is the usual least.",
        )
    if bare := [area.content for area in coverage.content if not area.anchors]:
        yield Advice("content_not_covered", f"No anchor in use covers {listing(bare)}.")
    (low, high), (lowest, highest) = coverage.anchor_range, coverage.item_range
    if high - low < min((highest - lowest) / 3, link.target.population.sd):
        yield Advice(
            "narrow_anchor_range",
            f"The anchors span {low:.2f} to {high:.2f}, and the items {lowest:.2f} to {highest:.2f}. "
            "Add easier and harder anchors to the next form.",
        )
