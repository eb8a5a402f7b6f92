"""`scalebank audit`."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from scalebank.cli import output
from scalebank.cli.remote.command import Destination, Limit, Reason, Waiting, command, group, save
from scalebank.cli.remote.setup import PAGED
from scalebank.cli.remote.views import show
from scalebank.client import Bank
from scalebank.contract import audit
from scalebank.contract.findings import Finding, FindingFilter
from scalebank.contract.jobs import Job


@command()
def events(
    bank: Bank,
    wanted: Annotated[audit.EventFilter, PAGED],
    limit: Limit = None,
) -> Iterator[audit.Event]:
    """List the audit trail's events. --json adds their details and hashes.

    \b
    Examples:
      scalebank audit list --subject autumn
      scalebank audit list --newest-first --limit 20
    """
    return islice(bank.audit.events(wanted), limit)


@command()
def export(bank: Bank, destination: Destination = Path()) -> None:
    """Save the whole trail, check it, and print its head.

    Keep the head apart from the file: `verify --head` then shows that a later export extends this one.

    \b
    Example:
      scalebank audit export --out maths-audit.jsonl
    """
    trail = bank.audit.export()
    save(trail, destination)
    _show_head(audit.verify(trail.data.splitlines()))


def verify(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An exported trail.")],
    head: Annotated[
        str | None, typer.Option(metavar="HASH", help="A head that you kept, which the chain must hold.")
    ] = None,
    as_json: output.AsJson = False,
) -> None:
    """Check an exported trail, with no server.

    Whoever can rewrite the whole file can also hash it anew. Only --head shows that.

    \b
    Examples:
      scalebank audit verify maths-audit.jsonl
      scalebank audit verify maths-audit.jsonl --head "$(cat last-year.head)"
    """
    with file.open("rb") as lines:
        reached = audit.verify(lines, head and head.strip().lower())
    output.result(reached, as_json, _show_head)


def _show_open(answer: list[Finding] | Job) -> None:
    if answer:
        show(answer)
    else:
        output.line("No finding is open.")


@command(show=_show_open)
def run(
    bank: Bank,
    *,
    key: Annotated[str | None, typer.Argument(metavar="KEY", help="By default the time.")] = None,
    waiting: Waiting,
) -> list[Finding] | Job:
    """Audit the anchors and routes now, and list the findings that are open.

    It looks for trends in drift, DIF, exposure, loops that do not close and budgets that are spent.

    \b
    Example:
      scalebank audit run
    """
    return waiting.result(bank.audit.start(key or f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}"))


@command()
def findings(bank: Bank, wanted: Annotated[FindingFilter, PAGED]) -> Iterator[Finding]:
    """List what the audits have found, newest first.

    \b
    Example:
      scalebank audit findings --status open
    """
    return bank.audit.findings(wanted)


@command()
def close(bank: Bank, number: Annotated[int, typer.Argument(metavar="NUMBER")], reason: Reason) -> Finding:
    """Close a finding. It comes back only if later evidence shows it again.

    \b
    Example:
      scalebank audit close 12 --reason "The item is retired."
    """
    return bank.audit.close(number, reason=reason)


def _show_head(head: audit.Head) -> None:
    output.line(f"The chain of {head.events:,} events is whole. Its head is {head.head}")


app = group(
    {
        "The audit trail": {"list": events, "export": export, "verify": verify},
        "The periodic audit": {"run": run, "findings": findings, "close": close},
    }
)
