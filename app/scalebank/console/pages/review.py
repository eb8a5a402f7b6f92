"""Reviewing a link: its evidence, trials, decisions, and the verdict."""

from fastapi import Response

from scalebank.api.dependencies import Calling
from scalebank.console import fields
from scalebank.console.routing import admin, analyst
from scalebank.console.view import View, Viewing
from scalebank.contract.analyses import BootstrapRun, NewBootstrap
from scalebank.contract.base import Paging
from scalebank.contract.review import (
    Approval,
    Decisions,
    LinkRecord,
    NewDecision,
    Trial,
    Verdict,
    Withdrawal,
)
from scalebank.contract.runs import Accepted
from scalebank.errors import Refusal, listing
from scalebank.report import comparison
from scalebank.services import approvals, bootstraps, graph, links, reviews, scales, withdrawals
from scalebank.services.context import Call

_MOST_CARDS = 20


@analyst.get("/links/{key}")
def review_page(call: Calling, view: Viewing, bank: str, key: str) -> Response:
    link = links.get(call, bank, key)
    flagged = [anchor for anchor in link.anchors if anchor.flagged]
    flagged.sort(key=lambda each: (each.item not in link.undecided, -each.effect_size))
    cards = flagged[:_MOST_CARDS]
    return view.page(
        "review.html",
        link=link,
        here=f"{view.at}/links/{key}",
        cards=cards,
        histories=reviews.histories(call, bank, [anchor.item for anchor in cards]),
        decided=comparison.standing(link),
        run=_last_bootstrap(call, bank, key),
        second_person_violation=approvals.find_second_person_violation(call, bank, key),
        published_on=_published_on(call, bank, link),
    )


@analyst.post("/links/{key}/trial")
def try_anchors(call: Calling, view: Viewing, bank: str, key: str) -> Response:
    seen = links.get(call, bank, key)
    if seen.revision != _revision(view) or any(each.code == "stale_link" for each in seen.obstacles):
        raise Refusal(
            "stale_revision", "The link or the bank has changed. Reload the page, and refresh the link."
        )
    trial = links.trial(call, bank, key, view.read(Trial, exclude=view.lines("exclude")))
    return view.fragment("trial.html", "Trial", link=seen, trial=trial)


@analyst.post("/links/{key}/anchors")
def choose_anchors(call: Calling, view: Viewing, bank: str, key: str) -> Response:
    """Make the link what the trial showed: leave out what was newly ticked, and keep what was unticked."""
    links.hold(call, bank, key, _revision(view))
    now, before, reason = view.lines("exclude"), view.lines("excluded"), view.text("reason")
    choices = {name: view.text("decision") for name in now if name not in before}
    choices |= {name: "keep" for name in before if name not in now}
    decisions = [_decision(name, choice, reason) for name, choice in choices.items()]
    if not decisions:
        raise Refusal("invalid_request", "Nothing has changed. Tick or untick an anchor first.")
    return _revised(view, links.decide(call, bank, key, Decisions(decisions=decisions)))


@analyst.post("/links/{key}/decisions")
def record_decisions(call: Calling, view: Viewing, bank: str, key: str) -> Response:
    """Each row of the form has its items, a decision and a reason. A row left blank is no decision."""
    links.hold(call, bank, key, _revision(view))
    decisions = []
    for row in view.lines("row"):
        names = view.lines(f"items-{row}")
        choice, reason = view.text(f"decision-{row}"), view.text(f"reason-{row}")
        if reason and not choice:
            raise Refusal(
                "invalid_request", f"There is a reason for {listing(names)}, but no decision. Choose one."
            )
        decisions += [_decision(name, choice, reason) for name in names if choice]
    if not decisions:
        raise Refusal("invalid_request", "Choose a decision for at least one item.")
    return _revised(view, links.decide(call, bank, key, fields.build(Decisions, decisions=decisions)))


@analyst.post("/links/{key}/refresh")
def estimate_again(call: Calling, view: Viewing, bank: str, key: str) -> Response:
    return _revised(view, links.refresh(call, bank, key))


@analyst.post("/links/{key}/bootstrap")
def begin_bootstrap(call: Calling, view: Viewing, bank: str, key: str) -> Response:
    links.hold(call, bank, key, _revision(view))
    run = bootstraps.submit(call, bank, key, view.read(NewBootstrap))
    return _errors(call, view, bank, run) if view.scripted else view.done(f"{view.at}/jobs/{run.job.id}")


@analyst.get("/links/{key}/bootstrap")
def watch_bootstrap(call: Calling, view: Viewing, bank: str, key: str) -> Response:
    run = _last_bootstrap(call, bank, key)
    if run is None or run.revision != view.read(Verdict).revision:
        raise Refusal("stale_revision", "The link has changed since this page was shown. Reload it.")
    return _errors(call, view, bank, run)


@admin.post("/links/{key}/approve")
def give_approval(call: Calling, view: Viewing, bank: str, key: str) -> Response:
    request = view.read(Approval)
    if request.override:
        links.hold(call, bank, key, request.revision)
        limits = {each.code for each in links.get(call, bank, key).obstacles if each.overridable}
        if limits.difference(view.lines("limit")):
            raise Refusal(
                "stale_revision", "The link is now over another limit too. Reload the page, and look again."
            )
    link = approvals.approve(call, bank, key, request)
    if metric := _published_on(call, bank, link):
        notice = f"Link {key} is approved, and release {link.release} is published."
        return view.done(f"{view.at}/metrics/{metric}/releases/{link.release}", notice)
    return view.done(f"{view.at}/links/{key}", f"Link {key} is approved. It publishes no release.")


@admin.post("/links/{key}/reject")
def give_rejection(call: Calling, view: Viewing, bank: str, key: str) -> Response:
    approvals.reject(call, bank, key, view.read(Verdict))
    return view.done(f"{view.at}/links/{key}", f"Link {key} is rejected.")


@admin.get("/links/{key}/withdraw")
def withdrawal_page(call: Calling, view: Viewing, bank: str, key: str) -> Response:
    return view.page("withdraw.html", preview=withdrawals.preview(call, bank, key))


@admin.post("/links/{key}/withdraw")
def confirm_withdrawal(call: Calling, view: Viewing, bank: str, key: str) -> Response:
    link = withdrawals.withdraw(call, bank, key, view.read(Withdrawal))
    return view.done(f"{view.at}/links/{link.key}", f"Link {link.key} is withdrawn.")


def _revision(view: View) -> int:
    """The one that the page showed."""
    return view.read(Verdict, reason=None).revision


def _decision(item: str, choice: str, reason: str) -> NewDecision:
    if not reason:
        raise Refusal("invalid_request", f"The decision on '{item}' needs a reason. Give one.")
    return fields.build(NewDecision, item=item, decision=choice, reason=reason.replace("\r\n", "\n"))


def _revised(view: View, answer: LinkRecord | Accepted) -> Response:
    if isinstance(answer, Accepted):
        return view.done(f"{view.at}/jobs/{answer.job.id}")
    return view.done(f"{view.at}/links/{answer.key}", f"The link is at revision {answer.revision}.")


def _last_bootstrap(call: Call, bank: str, key: str) -> BootstrapRun | None:
    return next(iter(bootstraps.listed(call, bank, key, Paging(limit=1)).results), None)


def _errors(call: Call, view: View, bank: str, run: BootstrapRun) -> Response:
    link = reviews.evidence(call, bank, run.link, run.revision)
    here = f"{view.at}/links/{run.link}"
    return view.fragment(
        "review_errors.html", "Bootstrap", link=link, run=run, here=here, revision=run.revision
    )


def _published_on(call: Call, bank: str, link: LinkRecord) -> str | None:
    """The metric in which an approved link made a release."""
    if link.status != "approved" or link.release is None:
        return None
    node = next(node for node in graph.get(call, bank).nodes if node.scale == link.source)
    return scales.key_of(node.route[-1]) if node.route else None
