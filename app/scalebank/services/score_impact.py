"""How far a change moves scores: the same simulated responses are scored before and after it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri
from sqlalchemy import select

from scalebank import irt
from scalebank.contract import score_impact as contract
from scalebank.contract.base import Role
from scalebank.contract.metrics import ReleasedItem
from scalebank.contract.reporting import NewReportingScale, ReportingScale, Rule
from scalebank.db.conditions import among
from scalebank.db.tables.items import Form, FormItem, Item, ItemRevision
from scalebank.db.tables.metrics import Metric, MetricVersion
from scalebank.irt.arrays import Floats
from scalebank.services import forms, items, reporting, values
from scalebank.services.context import Call, open_bank
from scalebank.services.routes import Tree, population

PERSON_COUNT = 2000
MAX_FORM_COUNT = 5
_MAX_FORM_LENGTH = 200  # a longer form is an item pool, of which a sample is used
_SAMPLE_LENGTH = 40
_TOLERANCE = 1e-7  # an exact rescaling reproduces a score to within this
_NO_IMPACT = contract.ScoreImpact(moves_scores=False, person_count=0)

type ChangedItems = Mapping[str, ReleasedItem | None]


@dataclass(frozen=True)
class _Change:
    """A change from the release of `tree`. The fields are described in `compute_release_impact`."""

    tree: Tree
    changed_items: ChangedItems
    version: MetricVersion
    scale_pairs: Sequence[tuple[ReportingScale, ReportingScale]]


def compute_release_impact(
    tree: Tree, changed_items: ChangedItems, version: MetricVersion | None = None
) -> contract.ScoreImpact:
    """Return how far a new release would move the scores of the release of `tree`.

    Args:
        tree: The metric at the release before the change.
        changed_items: The new value of each item that changes, as in `Plan.values`. None means that the
            item is no longer scored. Items that are new to the metric move no score, and are ignored.
        version: The metric version of the new release, by default that of `tree`. If it differs,
            `changed_items` must have every item.
    """
    scale_pairs = [(scale, scale) for scale in reporting.current(tree)]
    change = _Change(tree, changed_items, version or tree.active, scale_pairs)
    affected_items = {
        name
        for name, value in values.held(tree, changed_items).items()
        if change.version is not tree.active or _changes_scoring(values.released(value), changed_items[name])
    }
    return _compute_impact(change, affected_items, MAX_FORM_COUNT)


def _changes_scoring(before: ReleasedItem, after: ReleasedItem | None) -> bool:
    """Return whether the new value can move a score. A retirement, for example, cannot."""
    if after is None or before.is_scored != after.is_scored:
        return True
    return before.is_scored and (before.to_irt(), before.revision) != (after.to_irt(), after.revision)


def preview_reporting_scale(call: Call, bank_key: str, request: NewReportingScale) -> contract.ScoreImpact:
    """Return how far `request` would move scores from the reporting scale's latest version."""
    bank = open_bank(call, bank_key, Role.ANALYST)
    new_row = reporting.build_next_version(call, bank, request)
    old_row = reporting.named(call.session, bank, request.key)
    if old_row is None:
        return _NO_IMPACT
    if old_row.metric_id != new_row.metric_id:
        reason = (
            f"Version {old_row.version} of '{request.key}' is on '{old_row.rule.metric}', and version "
            f"{new_row.version} on '{new_row.rule.metric}'. Scores on different metrics cannot be compared."
        )
        return contract.ScoreImpact(moves_scores=True, person_count=0, unavailable_reason=reason)
    before = reporting.shown(old_row)
    after = before.model_copy(
        update={"scale": f"{request.key}@{request.version}", "rule": new_row.rule.to_contract(Rule)}
    )
    tree = Tree.of(call.session, bank, call.session.get_one(Metric, new_row.metric_id))
    # A rule changes the scores of every form in the same way, so one form shows it.
    impact = _compute_impact(_Change(tree, {}, tree.active, [(before, after)]), values.held(tree), 1)
    return impact.model_copy(update={"omitted_form_count": 0})


def _compute_impact(
    change: _Change, affected_items: Collection[str], max_form_count: int
) -> contract.ScoreImpact:
    if not affected_items:
        return _NO_IMPACT
    tree = change.tree
    affected_forms = _list_affected_forms(tree, affected_items)
    released_by_form: dict[str | None, dict[str, values.Value]] = {
        form.key: values.held(tree, forms.revisions(tree.session, form))
        for form in affected_forms[:max_form_count]
    }
    form_impacts = []
    for form_key, released in (released_by_form or {None: values.held(tree)}).items():
        is_pool = form_key is None or len(released) > _MAX_FORM_LENGTH
        names = _sample_items(released, affected_items) if is_pool else list(released)
        form_items = [values.released(released[name]) for name in names]
        form_impacts.append(_compute_form_impact(change, form_key, form_items))
    return contract.ScoreImpact(
        moves_scores=any(map(_has_score_change, form_impacts)),
        person_count=PERSON_COUNT,
        forms=form_impacts,
        omitted_form_count=len(affected_forms[max_form_count:]),
    )


def _has_score_change(impact: contract.FormImpact) -> bool:
    changed = (change.changed_proportion or change.level_changed_proportion for change in impact.changes)
    return bool(impact.removed_items or impact.resumed_items) or any(changed)


def _list_affected_forms(tree: Tree, affected_items: Collection[str]) -> Sequence[Form]:
    """Return the forms that have one of `affected_items`, newest first."""
    form_ids = (
        select(FormItem.form_id)
        .join(ItemRevision)
        .join(Item)
        .where(Item.bank_id == tree.bank.id, among(Item.key, affected_items))
    )
    return tree.session.scalars(select(Form).where(Form.id.in_(form_ids)).order_by(Form.id.desc())).all()


def _sample_items(names: Collection[str], affected_items: Collection[str]) -> list[str]:
    """Return a seeded sample of `names` that has as many of `affected_items` as fit."""
    shuffled: list[str] = np.random.default_rng(0).permutation(list(names)).tolist()
    return sorted(shuffled, key=lambda name: name not in affected_items)[:_SAMPLE_LENGTH]


def _compute_form_impact(
    change: _Change, form_key: str | None, items_before: Sequence[ReleasedItem]
) -> contract.FormImpact:
    scored_before = [item for item in items_before if item.is_scored]
    items_after = {item.item: item for item in _get_items_after(change, items_before) if item.is_scored}
    removed_items = [item.item for item in scored_before if item.item not in items_after]
    changes = []
    if scored_before and items_after:
        version = change.tree.active
        quantiles = ndtri((np.arange(PERSON_COUNT) + 0.5) / PERSON_COUNT)
        responses = irt.simulate(
            [item.to_irt() for item in items_before], version.mean + version.sd * quantiles, rng=0
        )
        theta_before = _score_responses(responses, scored_before, version)
        theta_after = _score_responses(responses, items_after.values(), change.version)
        changes = list(_compare_scales(change, theta_before, theta_after))
    return contract.FormImpact(
        form=form_key,
        item_count=len(items_before),
        removed_items=removed_items,
        resumed_items=[item.item for item in items_before if not item.is_scored and item.item in items_after],
        changes=changes,
    )


def _get_items_after(change: _Change, items_before: Sequence[ReleasedItem]) -> Iterator[ReleasedItem]:
    """Yield the new values that can score responses to `items_before`."""
    registered_items = items.find(change.tree.session, change.tree.bank, [item.item for item in items_before])
    for before in items_before:
        after = change.changed_items.get(before.item, before)
        if (
            after is not None
            and items.comparable(registered_items[before.item], before.revision, after.revision)
            and (before.first_code, len(before.categories)) == (after.first_code, len(after.categories))
        ):
            yield after


def _score_responses(
    responses: irt.Responses, scored_items: Collection[ReleasedItem], version: MetricVersion
) -> Floats:
    parameters = irt.Parameters.of(
        (item.to_irt() for item in scored_items),
        scale=version.scale,
        groups=[population(version)],
        exact=True,
    )
    return irt.score(responses.select(list(parameters.by_name)), parameters).theta


def _compare_scales(
    change: _Change, theta_before: Floats, theta_after: Floats
) -> Iterator[contract.ScoreChange]:
    tree, old_version, new_version = change.tree, change.tree.active.scale, change.version.scale

    # Rounding ties reported scores, so the median person is chosen by theta for every scale.
    median_index = int(np.argsort(theta_before)[PERSON_COUNT // 2])

    def build_scores(scale: ReportingScale, version: str, theta: Floats) -> _Scores:
        unrounded = reporting.attached(tree, scale).between(version, scale.scale).theta(theta)
        return _Scores(scale.scale, reporting.reported(scale.rule, unrounded), scale.rule)

    for before, after in change.scale_pairs:
        yield _compare_scores(
            "reported",
            build_scores(before, old_version, theta_before),
            build_scores(after, new_version, theta_after),
            median_index,
        )
    old_scores = _Scores(old_version, theta_before)
    if change.changed_items:
        yield _compare_scores("theta", old_scores, _Scores(new_version, theta_after), median_index)
    if new_version != old_version:
        converted_theta = tree.between(new_version, old_version).theta(theta_after)
        yield _compare_scores(
            "converted_theta", old_scores, _Scores(old_version, converted_theta), median_index
        )


@dataclass(frozen=True)
class _Scores:
    scale: str
    scores: Floats
    rule: Rule | None = None

    def get_level(self, index: int) -> str | None:
        return reporting.level(self.rule, self.scores[index]) if self.rule else None


def _compare_scores(
    kind: contract.ScoreKind, before: _Scores, after: _Scores, median_index: int
) -> contract.ScoreChange:
    def build_pair(index: int) -> contract.ScorePair:
        return contract.ScorePair(
            before=before.scores[index],
            after=after.scores[index],
            level_before=before.get_level(index),
            level_after=after.get_level(index),
        )

    differences = after.scores - before.scores
    differences[np.abs(differences) < _TOLERANCE] = 0
    level_changed_proportion = None
    if any(side.rule and side.rule.cuts for side in (before, after)):
        changed_count = sum(before.get_level(row) != after.get_level(row) for row in range(PERSON_COUNT))
        level_changed_proportion = changed_count / PERSON_COUNT
    return contract.ScoreChange(
        kind=kind,
        scale_before=before.scale,
        scale_after=after.scale,
        changed_proportion=np.count_nonzero(differences) / PERSON_COUNT,
        level_changed_proportion=level_changed_proportion,
        mean_change=differences.mean(),
        median=build_pair(median_index),
        largest=build_pair(int(np.abs(differences).argmax())),
    )
