"""Banks, their policy and members, items and forms."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from scalebank.cli import output
from scalebank.cli.options import Spread
from scalebank.cli.remote.command import Key, OptionalKey, command
from scalebank.client import Bank, Client
from scalebank.contract import access, banks
from scalebank.contract import items as contract
from scalebank.contract.base import Role
from scalebank.contract.files import FileOptions
from scalebank.errors import listing

PAGED = Spread(without=("cursor", "limit"))
Person = Annotated[str, typer.Argument(metavar="PERSON", help="A user name or an e-mail address.")]


@command()
def create(client: Client, request: banks.NewBank) -> banks.Bank:
    """Create a bank.

    \b
    Example:
      scalebank bank create maths --title "Grade 8 mathematics"
    """
    return client.create_bank(request.key, request.title).get()


@command()
def list_banks(client: Client) -> Iterator[banks.Bank]:
    """List the banks in which you have a role.

    \b
    Example:
      scalebank bank list
    """
    return client.banks()


@command()
def show(bank: Bank) -> banks.Bank:
    """Show the bank, its policy and the head of its audit chain.

    \b
    Example:
      scalebank bank show --bank maths
    """
    return bank.get()


@command()
def policy(
    bank: Bank,
    changes: banks.Policy,
    unset: Annotated[
        list[str] | None, typer.Option(metavar="SETTING", help="Lift a limit, such as max-exposure.")
    ] = None,
) -> banks.Policy:
    """Show the policy, or change the settings that are given.

    \b
    Examples:
      scalebank bank policy --error-budget 0.08 --second-person
      scalebank bank policy --unset audit-every-days
    """
    lifted = {name.replace("-", "_"): None for name in unset or ()}
    return bank.change_policy(changes, **lifted) if changes.model_fields_set or lifted else bank.get().policy


@command()
def members(bank: Bank) -> Iterator[access.Member]:
    """List the people who have a role in the bank.

    \b
    Example:
      scalebank bank members
    """
    return bank.members.list()


@command()
def grant(bank: Bank, person: Person, role: Annotated[Role, typer.Argument()]) -> access.Member:
    """Give a person a role, in place of any that they have.

    \b
    Example:
      scalebank bank grant analyst@example.org analyst
    """
    return bank.members.set(person, role)


@command()
def remove(bank: Bank, person: Person) -> None:
    """Take a person's role away.

    \b
    Example:
      scalebank bank remove analyst@example.org
    """
    bank.members.remove(person)
    output.note(f"'{person}' has no role in '{bank.key}'.")


@command()
def items(
    bank: Bank,
    wanted: Annotated[contract.ItemFilter, PAGED],
    item: Annotated[str | None, typer.Argument(metavar="ITEM", help="Show this one's revisions.")] = None,
) -> contract.BankItem | Iterator[contract.BankItem]:
    """List items, or show one.

    \b
    Examples:
      scalebank bank items --content algebra --status active
      scalebank bank items M07
    """
    return bank.items.list(wanted) if item is None else bank.items.get(item)


@command()
def import_items(
    bank: Bank, file: Annotated[Path, typer.Argument(metavar="ITEMS")], options: FileOptions
) -> contract.ItemsChanged:
    """Add or change items from a file, all or none.

    It has a column item, and any of model, ncat, first_code, key, content, testlet, language and status.

    \b
    Example:
      scalebank bank import-items items.csv
    """
    return bank.items.upload(file, options)


@command()
def set_item(
    bank: Bank,
    change: Annotated[contract.ItemChange, Spread(renamed=(("key", "answer_key"),))],
    unset: Annotated[
        list[str] | None, typer.Option(metavar="FIELD", help="Clear a field, such as testlet or comparable.")
    ] = None,
    defer_publication: Annotated[
        bool, typer.Option("--defer-publication", help="Review a compromised status before it is published.")
    ] = False,
) -> contract.ItemsChanged:
    """Add or change one item.

    A change of its text, answer key, language or coding makes a new revision. Marking a released item
    as compromised publishes a release. Other statuses are published through `scalebank bank amendment`.

    \b
    Examples:
      scalebank bank set-item --item M07 --status compromised
      scalebank bank set-item --item M12 --text "Solve for x." --comparable "Only a typing error is mended."
      scalebank bank set-item --item M12 --unset comparable
    """
    cleared_fields = {"key" if name == "answer-key" else name.replace("-", "_"): None for name in unset or ()}
    if conflicts := cleared_fields.keys() & {*change.model_fields_set, "status", "revision"}:
        raise typer.BadParameter(
            f"{listing(sorted(conflicts))} cannot be cleared here.", param_hint="--unset"
        )
    return bank.items.upsert(
        [change.model_dump(exclude_unset=True) | cleared_fields], defer_publication=defer_publication
    )


@command()
def forms(bank: Bank, key: OptionalKey = None) -> contract.Form | Iterator[contract.FormSummary]:
    """List forms, or show one's items.

    \b
    Example:
      scalebank bank forms booklet-1
    """
    return bank.forms.list() if key is None else bank.forms.get(key)


@command()
def create_form(
    bank: Bank,
    key: Key,
    names: Annotated[list[str], typer.Argument(metavar="ITEM...", help="In order.")],
    replace: Annotated[bool, typer.Option("--replace", help="Change a form that no dataset uses.")] = False,
) -> contract.Form:
    """Make a form of the bank's items. An upload makes its own.

    \b
    Example:
      scalebank bank create-form short M01 M02 M05 M08
    """
    return bank.forms.replace(key, names) if replace else bank.forms.create(key, names)
