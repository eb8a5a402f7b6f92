"""The server's answers as text. `show` finds the view by the answer's type."""

from collections.abc import Sequence
from functools import singledispatch
from typing import Any

from pydantic import BaseModel

from scalebank.cli import output
from scalebank.cli.calibration_tables import show_calibration, show_preview
from scalebank.cli.link_tables import show_bootstrap, show_equating, show_error, show_link, show_network
from scalebank.cli.remote.score_impact import print_score_impact
from scalebank.cli.remote.tables import table
from scalebank.contract import analyses, anchors, banks, conversions, items, metrics, review, runs, scoring
from scalebank.contract.amendments import Amendment
from scalebank.contract.bootstrap import Bootstrap
from scalebank.contract.datasets import DatasetPreview
from scalebank.contract.graph import Graph
from scalebank.contract.link import Link
from scalebank.contract.score_impact import ScoreImpact
from scalebank.errors import listing


@singledispatch
def show(answer: Any) -> None:
    table("", [answer])


show.register(Bootstrap, show_bootstrap)
show.register(Link, show_link)
show.register(ScoreImpact, print_score_impact)


@show.register(list)
def _records(records: Sequence[BaseModel]) -> None:
    table("", records)
    if not records:
        output.note("There is nothing to list.")


@show.register
def _bank(bank: banks.Bank) -> None:
    table("", [bank])
    output.line(f"\nThe head of its audit chain is {bank.head}")
    show(bank.policy)


@show.register
def _policy(policy: banks.Policy) -> None:
    output.table("Policy", ["Setting", "Value"], policy)


@show.register
def _items_changed(changed: items.ItemsChanged) -> None:
    _counts({"Created": changed.created, "Revised": changed.revised, "Updated": changed.updated})
    output.line(f"Unchanged: {changed.unchanged:,}")
    for release in changed.releases:
        output.line(
            f"Release {release.release} of '{release.metric}' no longer scores the compromised items."
        )
        print_score_impact(release.score_impact)
    for metric in changed.pending_amendments:
        output.line(f"A status does not affect scores on '{metric}' until its amendment is approved.")
        output.line(f"To review it: scalebank bank amendment {metric}")


@show.register
def _show_amendment(amendment: Amendment) -> None:
    if amendment.release is None:
        output.line(f"No change of '{amendment.metric}' is pending.")
        return
    table(f"Approval would publish release {amendment.release} of '{amendment.metric}'", amendment.changes)
    print_score_impact(amendment.score_impact)
    if amendment.second_person_violation:
        output.line(amendment.second_person_violation)
    output.line(f"To approve what is shown here, name --fingerprint {amendment.fingerprint}")


@show.register
def _item(item: items.BankItem) -> None:
    table("", [item])
    table("Revisions", item.revisions)


@show.register
def _form(form: items.Form) -> None:
    output.line(f"Form '{form.key}': {len(form.items):,} items{', frozen' if form.frozen else ''}")
    table("", form.items)


@show.register
def _preview(preview: DatasetPreview) -> None:
    show_preview(preview)
    _counts({"Items in a release": preview.anchors, "Items new to the bank": preview.new_items})


@show.register
def _calibration(calibration: runs.CalibrationRecord) -> None:
    if calibration.items:
        show_calibration(calibration)
    else:
        output.line(f"Scale '{calibration.key}' has no item parameters.")


@show.register
def _review(link: review.LinkRecord) -> None:
    show_link(link)
    table("Decisions", link.decisions)
    table("History", link.actions)
    for doubt in link.doubts:
        output.line(f"\nOf '{doubt.scale}': {doubt.message}")
    if link.consequence:
        _show_cuts(link.consequence.cuts)
    output.line()
    show_standing(link)


def show_standing(link: review.LinkRecord) -> None:
    """Where a link stands, without its evidence."""
    output.line(f"Link '{link.key}' is {link.status}, at revision {link.revision}: {link.equation}")
    if link.actions and (last := link.actions[-1]).action == link.status:
        if last.release:
            output.line(f"That published release {last.release}.")
        _counts({"Limits overridden": last.overridden})
    if link.consequence:
        _show_consequence(link.consequence)
    if link.score_impact and link.score_impact.moves_scores:
        print_score_impact(link.score_impact)
    for obstacle in link.obstacles:
        kind = "Over a limit" if obstacle.overridable else "In the way"
        output.line(f"{kind}: {obstacle.message} [{obstacle.code}]")
    if link.status == "proposed" and not link.obstacles:
        output.line(f"Nothing is in its way. To approve what is shown here, name --revision {link.revision}.")


def _show_consequence(outcome: review.Consequence) -> None:
    if outcome.release is None:
        output.line(f"Approval would publish nothing: the link is {_PURPOSES[outcome.purpose]}.")
        return
    error = "unknown" if outcome.error_in_sds is None else f"{outcome.error_in_sds:.3f} SDs"
    output.line(f"Approval would publish release {outcome.release} of '{outcome.metric}'.")
    output.line(f"The error of B along its route is {error}, and the budget {outcome.error_budget:g}.")
    added, updated = ([item.item for item in part] for part in (outcome.added, outcome.updated))
    _counts({"Items added": added, "Items updated": updated, "Items withheld": outcome.withheld})
    _counts({"Withheld as drafts": outcome.withheld_drafts, "New items that misfit": outcome.misfit_items})


_PURPOSES = {
    "route": "a route",
    "reanchoring": "a shorter route",
    "cross_check": "a cross-check of a route that exists",
    "evidence": "evidence only, until one of its ends is connected to a metric",
}


def _show_cuts(cuts: Sequence[review.CutConsequence]) -> None:
    """A row for each alternative, and a column for each cut."""
    rates: dict[str, list[float]] = {}
    for cut in cuts:
        for outcome in cut.outcomes:
            rates.setdefault(outcome.alternative, []).append(outcome.pass_rate)
    names = [" ".join(filter(None, (cut.reporting_scale, cut.level))) for cut in cuts]
    rows = [(alternative, *shares) for alternative, shares in rates.items()]
    output.table("Share of this population at or above each cut", ["Link", *names], rows)


@show.register
def _withdrawal(preview: review.WithdrawalPreview) -> None:
    output.line(f"Withdrawing link '{preview.link}', at revision {preview.revision}, would change this.")
    _counts(
        {
            "Links returned to proposed": preview.dependants,
            "Scales without a route": preview.disconnected,
            "Items removed": preview.removed,
            "Items back at their earlier value": preview.restored,
        }
    )
    if preview.score_impact:
        print_score_impact(preview.score_impact)
    flags = "".join(f" --dependants {key}" for key in preview.dependants)
    output.line(f"To withdraw it, name --revision {preview.revision}{flags}")


@show.register
def _metric(metric: metrics.Metric) -> None:
    output.line(f"Metric '{metric.key}' is at release {metric.release}, on '{metric.metric}'.")
    table("", metric.versions)


@show.register
def _release(release: metrics.Release) -> None:
    output.line(f"Release {release.release} on '{release.metric}', with content hash {release.content_hash}")
    table("Items (D = 1)", release.items)


@show.register
def _difference(difference: metrics.Difference) -> None:
    output.line(
        f"From release {difference.before.release} to {difference.after.release}: "
        f"{len(difference.added):,} added, {len(difference.removed):,} removed, "
        f"{len(difference.changed):,} changed, {difference.unchanged:,} unchanged"
    )
    if difference.transformation:
        output.line(f"Every value follows {difference.transformation.equation}")
    table("Added", difference.added)
    table("Removed", difference.removed)
    table("Changed", difference.changed)


@show.register
def _transformation(found: conversions.RoutedTransformation) -> None:
    output.line(f"{found.equation}, as of release {found.release}")
    if found.target in found.reporting_scales:
        output.line(f"The result is then rounded, and held within the floor and ceiling of '{found.target}'.")
    show_error(found.error)
    if found.error.reason:
        output.line(f"\n{found.error.reason}")
    table("Route", found.route)


@show.register
def _conversion(conversion: conversions.Conversion) -> None:
    show(conversion.transformation)
    table("", conversion.values)


@show.register
def _scores(answer: scoring.ReleaseScores) -> None:
    output.line(f"Scores by {answer.method.upper()} {_used(answer)}")
    table("", answer.scores)


@show.register
def _score_table(answer: scoring.ScoreTable) -> None:
    output.line(f"EAP scores for the summed scores of form '{answer.form}', {_used(answer)}")
    table("", answer.table)


@show.register
def _equating(answer: analyses.FormEquating) -> None:
    output.line(f"On release {answer.release} of '{answer.scale}'")
    show_equating(answer)


@show.register
def _network(network: analyses.NetworkRecord) -> None:
    show_network(network)
    output.table("Common items that are no anchors", ["Item", "Reason"], network.ineligible.items())


@show.register
def _graph(graph: Graph) -> None:
    table(f"Scales (the error budget is {graph.error_budget:g} SDs)", graph.nodes)
    table("Connections", graph.edges)
    table("Loops", graph.loops)
    output.line()
    _counts({"Scales without a route": graph.isolated, "Forms on no metric": graph.isolated_forms})


@show.register
def _anchor(anchor: anchors.Anchor) -> None:
    verdict = "may be an anchor." if anchor.eligible else f"may not be an anchor. {anchor.reason}"
    output.line(f"Item '{anchor.item}' {verdict}")
    output.line(f"{anchor.exposure.total:,} persons have seen it.")
    table("Links (drift is positive where it was harder)", anchor.history)
    table("Values", anchor.values)
    _counts({"DIF flagged in": [each.calibration for each in anchor.dif if each.result.get("flagged")]})


@show.register
def _suggestion(found: anchors.Suggestion) -> None:
    output.line(f"From the {found.eligible:,} eligible items of release {found.release} on '{found.metric}'")
    table("", found.anchors)


def _used(used: scoring.Used) -> str:
    reported = f", reported on '{used.reporting_scale}'" if used.reporting_scale else ""
    return f"on release {used.release} of '{used.metric}'{reported}"


def _counts(groups: dict[str, list[str]]) -> None:
    for label, names in groups.items():
        if names:
            output.line(f"{label}: {len(names):,} ({listing(names)})")
