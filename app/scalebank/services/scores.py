"""Scoring on a release, for platforms."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from threading import Lock

from cachetools import LRUCache, cached
from sqlalchemy.orm import Session

from scalebank import files, irt
from scalebank.contract import scoring as contract
from scalebank.contract.base import Role
from scalebank.contract.metrics import ReleaseSummary
from scalebank.contract.reporting import Rule
from scalebank.contract.scores import responses_of, score_rows, summed_rows
from scalebank.db.tables.banks import Bank
from scalebank.errors import Refusal, listing
from scalebank.irt.arrays import Floats
from scalebank.irt.coding import lacking_zero
from scalebank.services import (
    codings,
    forms,
    item_statuses,
    items,
    publishing,
    releases,
    reporting,
    scoring_items,
)
from scalebank.services.context import Call, open_bank
from scalebank.services.scoring_items import Selection


@dataclass(frozen=True)
class _Pinned:
    """What a request's pins stand for. It holds no rows, so that requests can share it."""

    release: ReleaseSummary
    used: contract.Used
    rule: Rule | None
    to_reported: irt.Transformation | None
    compromised_items: frozenset[str]
    """By their status in the bank now, whatever the release says."""

    def add_reported(
        self, rows: list[dict[str, object]], theta: Floats, se: Floats
    ) -> list[dict[str, object]]:
        if self.rule and self.to_reported:
            scores = reporting.reported(self.rule, self.to_reported.theta(theta)).tolist()
            for row, score, error in zip(rows, scores, (self.to_reported.A * se).tolist(), strict=True):
                if row["theta"] is not None:
                    row |= {
                        "reported": score,
                        "reported_se": error,
                        "level": reporting.level(self.rule, score),
                    }
        return rows


def score(call: Call, bank_key: str, request: contract.ScoreRequest) -> contract.ReleaseScores:
    bank = open_bank(call, bank_key, Role.READER)
    return _scores(
        call.session, bank, _pinned(call.session, bank, request), request, responses_of(request.persons)
    )


def score_file(
    call: Call, bank_key: str, request: contract.FileScoring, data: bytes, filename: str
) -> contract.ReleaseScores:
    """Only an analyst's raw answers are scored by key: a reader could otherwise find the keys out."""
    bank = open_bank(call, bank_key, Role.READER)
    pinned, answer_keys = _pinned(call.session, bank, request), {}
    contents = scoring_items.of(call.session, bank, pinned.release)
    if call.actor.may(bank_key, Role.ANALYST):
        answer_keys = _answer_keys(call.session, bank, contents, request.form)
    designs = [irt.Design(item.item, None, item.ncat, item.first_code) for item in contents.parameters.items]
    unclear = files.ratings_lacking_zero(
        data, filename, request, contents.unconfirmed, keys=answer_keys, known_items=designs
    )
    codings.require_zero(call.session, bank, {name: contents.revisions[name] for name in unclear}, unclear)
    responses = files.read_responses(data, filename, request, keys=answer_keys, known_items=designs)
    return _scores(call.session, bank, pinned, request, responses)


def table(call: Call, bank_key: str, form: str, request: contract.ScoreTableRequest) -> contract.ScoreTable:
    bank = open_bank(call, bank_key, Role.READER)
    pinned = _pinned(call.session, bank, request)
    on_form = _form(call.session, bank, form)
    contents = scoring_items.of(call.session, bank, pinned.release, on_form)
    summed_items = forms.select_summed_items(
        form, on_form, contents.unscored_items, omit_compromised=request.omit_compromised
    )
    forms.require_released(call.session, bank, form, summed_items, contents.revisions)
    codings.require_confirmed(
        call.session, bank, {name: contents.revisions[name] for name in contents.unconfirmed}
    )
    found = irt.score_table(contents.parameters, list(summed_items))
    rows = pinned.add_reported(summed_rows(found), found.theta, found.se)
    compromised = item_statuses.classify_compromised(
        on_form, contents.unscored_items, pinned.compromised_items
    )
    return contract.ScoreTable.model_validate(
        {**vars(found), **dict(pinned.used), **dict(compromised), "form": form, "table": rows}
    )


def _scores(
    session: Session, bank: Bank, pinned: _Pinned, request: contract.Scoring, responses: irt.Responses
) -> contract.ReleaseScores:
    contents = scoring_items.of(session, bank, pinned.release, responses.items)
    if request.form:
        _check_form(session, bank, contents, request.form, responses.items)
    if contents.unconfirmed:
        assumed = {name: contents.revisions[name] for name in responses.items if name in contents.unconfirmed}
        codings.require_zero(session, bank, assumed, lacking_zero(responses, contents.unconfirmed))
    found = irt.score(responses, contents.parameters, method=request.method, ignore=contents.unscored_items)
    rows = pinned.add_reported(score_rows(found), found.theta, found.se)
    compromised = item_statuses.classify_compromised(
        responses.items, contents.unscored_items, pinned.compromised_items
    )
    return contract.ReleaseScores.model_validate(
        {
            **dict(pinned.used),
            **dict(compromised),
            "method": found.method,
            "prior": found.prior,
            "scores": rows,
        }
    )


def _answer_keys(session: Session, bank: Bank, contents: Selection, form: str | None) -> dict[str, str]:
    """The form's keys. Without a form, only those of items whose revisions all have the same key."""
    on_form, answer_keys = _form(session, bank, form) if form else {}, {}
    for name, item in items.find(session, bank, contents.revisions).items():
        given = [item.revisions[on_form[name] - 1]] if name in on_form else item.revisions
        key, *others = {revision.key for revision in given}
        if key and not others:
            answer_keys[name] = key
    return answer_keys


def _check_form(
    session: Session, bank: Bank, contents: Selection, key: str, answered: Collection[str]
) -> None:
    on_form = _form(session, bank, key)
    if strangers := [name for name in answered if name not in on_form]:
        raise Refusal(
            "not_on_form", f"Form '{key}' does not hold {listing(strangers)}. Name the form that was given."
        )
    scored_items = {name: on_form[name] for name in answered if name not in contents.unscored_items}
    forms.require_released(session, bank, key, scored_items, contents.revisions)


@cached(LRUCache(256), key=lambda session, bank, key: (bank.head, key), lock=Lock())
def _form(session: Session, bank: Bank, key: str) -> Mapping[str, int]:
    return forms.named(session, bank, key)


@cached(
    LRUCache(4096),
    key=lambda session, bank, pins: (bank.head, pins.metric, pins.release, pins.reporting_scale),
    lock=Lock(),
)
def _pinned(session: Session, bank: Bank, pins: contract.Pins) -> _Pinned:
    tree = releases.pinned(session, bank, pins.metric, pins.release)
    summary, scale, to_reported = releases.summary_of(tree), None, None
    if pins.reporting_scale:
        scale = reporting.shown(reporting.require(session, bank, pins.reporting_scale))
        to_reported = reporting.attached(tree, scale).between(summary.metric, scale.scale)
    named = summary.model_dump(include={"metric", "release", "content_hash", "withdrawn"})
    used = contract.Used(
        **named, reporting_scale=scale.scale if scale else None, software=publishing.SOFTWARE
    )
    compromised_items = item_statuses.find_compromised_items(session, bank)
    return _Pinned(summary, used, scale.rule if scale else None, to_reported, compromised_items)
