"""Links: proposing, reviewing, deciding, approving and withdrawing; the graph and the anchors."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from scalebank.cli import arguments, output
from scalebank.cli.options import Spread
from scalebank.cli.remote.command import Destination, Key, OptionalReason, Reason, Waiting, command, save
from scalebank.cli.remote.data import DATASET
from scalebank.cli.remote.setup import PAGED
from scalebank.cli.remote.views import show_standing
from scalebank.client import Bank
from scalebank.contract import anchors
from scalebank.contract import review as contract
from scalebank.contract.analyses import NetworkRecord, NewNetwork
from scalebank.contract.bootstrap import Bootstrap, BootstrapOptions
from scalebank.contract.graph import Graph
from scalebank.contract.items import ItemsChanged
from scalebank.contract.jobs import Job
from scalebank.contract.link import Link
from scalebank.contract.review import LinkRecord
from scalebank.contract.runs import NewWave

Revision = Annotated[int, typer.Option(metavar="N", help="The revision that you reviewed.")]
Items = Annotated[list[str], typer.Argument(metavar="ITEM...")]


@command()
def link(
    bank: Bank,
    *,
    request: Annotated[contract.NewLink, Spread(without=("decisions",))],
    exclude: arguments.Exclude = None,
    reason: OptionalReason = None,
    waiting: Waiting,
) -> LinkRecord | Job:
    """Propose a link from a calibration to a metric or to another calibration.

    \b
    Examples:
      scalebank bank link autumn --source autumn --target math
      scalebank bank link autumn --source autumn --target math --exclude M03 --reason "It was rescored."
    """
    if bool(exclude) != (reason is not None):
        raise typer.BadParameter("--exclude and --reason go together.")
    return waiting.result(
        bank.links.propose(request, decisions=_alike(exclude or [], "exclude", reason or ""))
    )


@command()
def wave(
    bank: Bank, file: arguments.ResponsesPath, request: Annotated[NewWave, DATASET], waiting: Waiting
) -> LinkRecord | Job:
    """Upload, calibrate and link in one step.

    KEY names the dataset, the calibration and the link. The bank's policy may then approve the link.

    \b
    Example:
      scalebank bank wave winter winter.csv --metric math
    """
    return waiting.result(bank.wave(file, request))


@command(show=show_standing)
def import_link(bank: Bank, request: contract.StatedLink) -> LinkRecord:
    """Propose a link that was made elsewhere: theta_target = A * theta_source + B.

    \b
    Example:
      scalebank bank import-link past --source spring-2015 --target math@1 --A 1.04 --B -0.31 --exact
    """
    return bank.links.state(request)


@command()
def links(bank: Bank, wanted: Annotated[contract.LinkFilter, PAGED]) -> Iterator[contract.LinkSummary]:
    """List links, newest first.

    \b
    Example:
      scalebank bank links --status proposed
    """
    return bank.links.list(wanted)


@command()
def review(
    bank: Bank,
    key: Key,
    without: Annotated[
        list[str] | None,
        typer.Option(metavar="ITEM", help="Try the link with all anchors but these. May be repeated."),
    ] = None,
) -> Link:
    """Show a link's evidence, what is in its way, and what approval would publish.

    \b
    Examples:
      scalebank bank review autumn
      scalebank bank review autumn --without M07
    """
    return bank.links.trial(key, exclude=without) if without else bank.links.get(key)


@command(show=show_standing)
def decide(
    bank: Bank, key: Key, decision: Annotated[contract.Choice, typer.Argument()], items: Items, reason: Reason
) -> LinkRecord:
    """Record a decision on items of a link, and estimate it again.

    \b
    keep     It stays an anchor. A new item is released.
    exclude  It is no anchor here, and the bank's value stands. A new item is not released.
    update   It is no anchor here, and the bank takes its new value.
    merge    A new item's unchosen categories are scored like their neighbours.

    \b
    Example:
      scalebank bank decide autumn exclude M07 M12 --reason "Both were seen on a revision website."
    """
    with output.progress(f"Link '{key}'") as progress:
        return bank.links.decide(key, _alike(items, decision, reason), progress=progress)


@command()
def refresh(bank: Bank, key: Key) -> LinkRecord:
    """Estimate a link again against the bank as it is now. Its decisions stay.

    \b
    Example:
      scalebank bank refresh autumn
    """
    with output.progress(f"Link '{key}'") as progress:
        return bank.links.refresh(key, progress=progress)


@command(show=show_standing)
def approve(
    bank: Bank,
    key: Key,
    revision: Revision,
    reason: OptionalReason = None,
    override: Annotated[
        bool, typer.Option("--override", help="Pass the limits of policy that it is over. Needs --reason.")
    ] = False,
) -> LinkRecord:
    """Approve a link, and publish the release that follows.

    It is refused if the link or the bank has changed since that revision.

    \b
    Examples:
      scalebank bank approve autumn --revision 2
      scalebank bank approve pilot --revision 1 --override --reason "A pilot: no one is graded on it."
    """
    if override and reason is None:
        raise typer.BadParameter("It needs --reason.", param_hint="--override")
    return bank.links.approve(key, revision=revision, reason=reason, override=override)


@command(show=show_standing)
def reject(bank: Bank, key: Key, revision: Revision, reason: OptionalReason = None) -> LinkRecord:
    """Reject a link.

    \b
    Example:
      scalebank bank reject autumn --revision 2 --reason "The sample was not representative."
    """
    return bank.links.reject(key, revision=revision, reason=reason)


@command()
def dependants(bank: Bank, key: Key) -> contract.WithdrawalPreview:
    """Show what withdrawing an approved link would undo.

    \b
    Example:
      scalebank bank dependants autumn
    """
    return bank.links.dependants(key)


@command(show=show_standing)
def withdraw(
    bank: Bank,
    key: Key,
    revision: Revision,
    dependants: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="A link that returns to proposed. Name each.")
    ] = None,
    reason: OptionalReason = None,
) -> LinkRecord:
    """Withdraw an approved link, and publish a release without what rested on it.

    `scalebank bank dependants KEY` shows what that is.

    \b
    Example:
      scalebank bank withdraw autumn --revision 2 --dependants winter --reason "A key was wrong."
    """
    return bank.links.withdraw(key, revision=revision, dependants=dependants or (), reason=reason)


@command()
def bootstrap(bank: Bank, key: Key, options: BootstrapOptions, waiting: Waiting) -> Bootstrap | Job:
    """Find a link's sampling error by resampling the persons.

    \b
    Example:
      scalebank bank bootstrap autumn --replicates 500
    """
    return waiting.result(bank.links.bootstrap(key, options))


@command()
def link_forms(bank: Bank, request: NewNetwork, waiting: Waiting) -> NetworkRecord | Job:
    """Link many calibrations at once, as a cross-check. It changes no route.

    \b
    Example:
      scalebank bank link-forms check --target spring \\
        --calibrations spring --calibrations autumn --calibrations winter
    """
    return waiting.result(bank.networks.start(request))


@command()
def report(bank: Bank, key: Key, destination: Destination = Path()) -> None:
    """Save a link's report, as one page of HTML.

    \b
    Example:
      scalebank bank report autumn --out autumn.html
    """
    save(bank.links.report(key), destination)


@command()
def graph(bank: Bank) -> Graph:
    """Show how each scale reaches its metric, and with what error.

    \b
    Example:
      scalebank bank graph
    """
    return bank.graph()


@command()
def anchor(bank: Bank, item: Annotated[str, typer.Argument(metavar="ITEM")]) -> anchors.Anchor:
    """Show an item's history as an anchor.

    \b
    Example:
      scalebank bank anchor M07
    """
    return bank.anchors.get(item)


@command()
def suggest_anchors(bank: Bank, request: anchors.SuggestionRequest) -> anchors.Suggestion:
    """Suggest anchors for the next form.

    \b
    Example:
      scalebank bank suggest-anchors --metric math --count 15
    """
    return bank.anchors.suggest(request)


@command()
def bar(
    bank: Bank,
    items: Items,
    reason: Reason,
    lift: Annotated[bool, typer.Option("--lift", help="Lift an earlier bar.")] = False,
) -> ItemsChanged:
    """Bar items from being anchors in new links.

    \b
    Example:
      scalebank bank bar M07 --reason "Seen on a revision website."
    """
    return bank.anchors.set_eligible(items, lift, reason=reason)


def _alike(items: list[str], decision: str, reason: str) -> list[dict[str, str]]:
    return [{"item": item, "decision": decision, "reason": reason} for item in items]
