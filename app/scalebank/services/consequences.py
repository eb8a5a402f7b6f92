"""What approving a link would mean: for the bank, and for those who are scored near a cut."""

from collections.abc import Iterator, Mapping

from scipy.special import ndtr

from scalebank import irt
from scalebank.contract import review as contract
from scalebank.contract.link import Link as Evidence
from scalebank.contract.parameters import Transformation
from scalebank.db.tables.banks import Bank
from scalebank.db.tables.links import Link
from scalebank.services import banks, item_statuses, reporting, scales, trust, values
from scalebank.services.connections import Placement
from scalebank.services.publishing import Plan
from scalebank.services.routes import Tree

_STAND_INS = {"one SD below the mean": -1, "the mean": 0, "one SD above the mean": 1}


def of(
    bank: Bank, link: Link, evidence: Evidence, placement: Placement, plan: Plan | None
) -> contract.Consequence:
    budget = banks.policy_of(bank).error_budget
    if plan is None or placement.tree is None or placement.joining is None:
        metric = placement.tree.active.scale if placement.tree else None
        return contract.Consequence(purpose=placement.purpose, metric=metric, error_budget=budget)
    tree, scale = plan.tree, placement.joining
    offered = [name for joined in tree.changes for name in scales.revisions(tree.session, bank, joined)]
    held = values.held(placement.tree, offered)
    planned = [value for value in plan.values.values() if value]
    withheld = sorted({name for name in offered if name not in held and name not in plan.values})
    statuses = item_statuses.get_inactive_statuses(tree.session, bank, withheld)
    sources = {value.calibration for value in planned}
    misfits = {source: trust.find_effective_misfits(tree, source) for source in sources}
    return contract.Consequence(
        purpose=placement.purpose,
        metric=tree.active.scale,
        release=tree.number + 1,
        transformation=Transformation.model_validate(tree.between(scale, tree.active.scale)),
        chain_length=tree.chain_length(scale),
        error_budget=budget,
        error_in_sds=tree.error_in_reference_sds(scale),
        connects=list(tree.changes),
        added=[value for value in planned if value.item not in held],
        updated=[value for value in planned if value.item in held],
        withheld=withheld,
        withheld_drafts=[name for name in withheld if statuses.get(name) == "draft"],
        misfit_items=sorted(value.item for value in planned if value.item in misfits[value.calibration]),
        cuts=list(_cuts(tree, tree.parameters(scale).population, _alternatives(tree, scale, link, evidence))),
    )


def _alternatives(tree: Tree, scale: str, link: Link, evidence: Evidence) -> dict[str, irt.Transformation]:
    """From the active version to the joining scale, by each way in which the link could have been made."""
    ways = {
        "proposed": evidence,
        "all_anchors": evidence.all_anchors,
        "without_flagged": evidence.without_flagged,
    }
    ways |= {method.method: method for method in evidence.methods}
    forwards = scale == link.source
    to_other_end = tree.between(tree.active.scale, evidence.target if forwards else evidence.source)
    alternatives = {}
    for name, way in ways.items():
        if way is not None:
            across = irt.Transformation(source=way.source, target=way.target, A=way.A, B=way.B)
            alternatives[name] = to_other_end.then(across.inverse() if forwards else across)
    return alternatives


def _cuts(
    tree: Tree, population: irt.Group, alternatives: Mapping[str, irt.Transformation]
) -> Iterator[contract.CutConsequence]:
    cuts: list[tuple[str | None, str, float | None, float]] = []
    for scale in reporting.current(tree):
        to_metric = reporting.attached(tree, scale).between(scale.scale, tree.active.scale)
        for cut in scale.rule.cuts:
            cuts.append(
                (
                    scale.scale,
                    cut.level,
                    cut.score,
                    float(to_metric.theta(reporting.threshold(scale.rule, cut))),
                )
            )
    stand_ins = [
        (None, level, None, tree.active.mean + z * tree.active.sd) for level, z in _STAND_INS.items()
    ]
    for name, level, score, theta in cuts or stand_ins:
        on_own_scale = {
            way: float(transformation.theta(theta)) for way, transformation in alternatives.items()
        }
        outcomes = [
            contract.CutOutcome(
                alternative=way, theta=own, pass_rate=ndtr((population.mean - own) / population.sd)
            )
            for way, own in on_own_scale.items()
        ]
        yield contract.CutConsequence(
            reporting_scale=name, level=level, score=score, theta=theta, outcomes=outcomes
        )
