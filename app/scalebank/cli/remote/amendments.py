"""Amendments: publishing items' statuses, and adding withheld items."""

from typing import Annotated

import typer

from scalebank.cli.remote.command import Reason, command
from scalebank.cli.remote.publishing import Metric
from scalebank.client import Bank
from scalebank.contract import amendments as contract
from scalebank.contract.metrics import ReleaseSummary

_SelectedItems = Annotated[
    list[str] | None, typer.Argument(metavar="[ITEM]...", help="Only these. By default, all pending changes.")
]


@command()
def show_amendment(bank: Bank, metric: Metric, items: _SelectedItems = None) -> contract.Amendment:
    """Show a metric's pending changes of items, and how far they would move scores.

    \b
    Example:
      scalebank bank amendment math
    """
    return bank.amendments.get(metric, items or ())


@command()
def approve_amendment(
    bank: Bank,
    metric: Metric,
    fingerprint: Annotated[str, typer.Option(metavar="TEXT", help="That of the amendment that you saw.")],
    reason: Reason,
    items: _SelectedItems = None,
) -> ReleaseSummary:
    """Publish a metric's pending changes of items as its next release.

    \b
    Example:
      scalebank bank approve-amendment math --fingerprint 3f9c2a71d04e8b56 --reason "M07 was leaked."
    """
    return bank.amendments.approve(metric, items or (), fingerprint=fingerprint, reason=reason)


@command()
def list_withheld_items(bank: Bank, metric: Metric) -> list[contract.WithheldItem]:
    """List the calibrated items that a metric's latest release lacks.

    \b
    Example:
      scalebank bank withheld-items math
    """
    return bank.amendments.list_withheld_items(metric)


@command()
def include_items(
    bank: Bank,
    metric: Metric,
    items: Annotated[list[str], typer.Argument(metavar="ITEM...")],
    reason: Reason,
    calibration: Annotated[
        str | None, typer.Option(metavar="KEY", help="Whose parameters to publish, if several have the item.")
    ] = None,
    merge: Annotated[bool, typer.Option("--merge", help="Merge the categories that nobody chose.")] = False,
    cancel: Annotated[bool, typer.Option("--cancel", help="Cancel the pending inclusion instead.")] = False,
) -> contract.Amendment:
    """Add withheld items to a metric's amendment, for an admin to approve.

    \b
    Example:
      scalebank bank include-items math M31 --reason "Its answer key was checked, and is right."
    """
    return bank.amendments.include_items(
        metric, items=items, calibration=calibration, merge=merge, cancel=cancel, reason=reason
    )
