"""Items that a release would take from another metric of the same bank."""

from collections.abc import Collection, Iterator, Mapping

from sqlalchemy import select

from scalebank.contract.review import Obstacle
from scalebank.db.tables.metrics import Metric
from scalebank.errors import listing
from scalebank.services import values
from scalebank.services.routes import Tree

_PUBLISHING_DECISIONS = ("keep", "merge", "update")


def find_other_metrics(tree: Tree, names: Collection[str]) -> dict[str, str]:
    """Return the key of another metric that holds the item, for each of `names` that `tree` lacks."""
    query = select(Metric).where(Metric.bank_id == tree.bank.id, Metric.id != tree.metric.id)
    metric_keys = {
        name: metric.key
        for metric in tree.session.scalars(query.order_by(Metric.id.desc())).all()
        for name in values.held(Tree.of(tree.session, tree.bank, metric), names)
    }
    released_here = values.held(tree, metric_keys) if metric_keys else {}
    return {name: key for name, key in sorted(metric_keys.items()) if name not in released_here}


def find_undecided(tree: Tree, names: Collection[str], decisions: Mapping[str, str]) -> dict[str, str]:
    """Return `find_other_metrics` of those `names` that no one has decided to publish."""
    return find_other_metrics(tree, [n for n in names if decisions.get(n) not in _PUBLISHING_DECISIONS])


def find_flagged_anchors(
    tree: Tree, flagged: Collection[str], decisions: Mapping[str, str]
) -> dict[str, str]:
    """Return `find_other_metrics` of the `flagged` anchors that are kept or have no decision.

    `keep` on a flagged anchor answers the flag, and is no decision to publish the item on a second metric.
    """
    return find_other_metrics(tree, [name for name in flagged if decisions.get(name) in (None, "keep")])


def find_obstacles(
    tree: Tree, names: Collection[str], decisions: Mapping[str, str], remedy: str
) -> Iterator[Obstacle]:
    """Yield an obstacle, whose message ends with `remedy`, if `find_undecided` finds any item."""
    if metric_keys := find_undecided(tree, names, decisions):
        other_metrics = sorted(set(metric_keys.values()))
        message = (
            f"The items {listing(metric_keys)} belong to metric {listing(other_metrics)}, "
            f"and would also be published on '{tree.metric.key}'. {remedy}"
        )
        yield Obstacle(code="item_on_other_metric", message=message, items=list(metric_keys))
