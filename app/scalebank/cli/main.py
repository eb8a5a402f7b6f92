"""The `scalebank` command.

Listing the commands imports none of them, so this module stays free of NumPy, pydantic and rich.
"""

import gc
import inspect
import os
import pkgutil
import sys
from typing import TYPE_CHECKING, Annotated, Any
lazy from importlib import metadata

import typer
from typer.core import TyperCommand, TyperGroup

from scalebank.cli import exits
from scalebank.errors import Refusal

if TYPE_CHECKING:
    from typer._click import Command, Context

# Heading -> name -> (a function or a Typer in this package, what it does).
COMMANDS: dict[str, dict[str, tuple[str, str]]] = {
    "Commands on files": {
        "check": ("check:check", "Show how a file of responses is read, and what is wrong with it."),
        "calibrate": ("calibrate:calibrate", "Estimate item parameters from responses."),
        "link": ("link:link", "Link one calibration's scale to another's."),
        "link-forms": ("link_forms:command", "Link many forms to one scale, and test the loops."),
        "bootstrap": ("bootstrap:bootstrap", "Find a link's sampling error by resampling the persons."),
        "score": ("score:score", "Score persons from their responses."),
        "score-table": ("score:score_table", "Make a table from summed scores to theta."),
        "equate": ("score:equate", "Convert summed scores on one form to those on another."),
        "simulate": ("simulate:simulate", "Simulate responses from item parameters."),
        "reformat": ("reformat:reformat", "Write item parameters in another format."),
    },
    "Commands against a server": {
        "bank": ("remote.bank:app", "Work in a bank: upload, calibrate, link, approve, score, export."),
        "audit": ("remote.audit:app", "Read and verify a bank's audit trail, and audit its anchors."),
        "jobs": ("remote.jobs:app", "Watch and cancel jobs."),
        "tokens": ("remote.access:tokens", "Make and revoke tokens."),
        "people": ("remote.access:people", "Add, invite and disable people."),
        "webhooks": ("remote.access:webhooks", "Send a bank's changes to a platform."),
        "sign-in": ("remote.access:sign_in", "Print a token for a person's password."),
        "whoami": ("remote.access:whoami", "Show whom the server takes you for, and your roles."),
    },
    "Commands for operators": {
        "serve": ("operators:serve", "Run the database, workers, API and console."),
        "worker": ("operators:worker", "Run more workers."),
        "migrate": ("operators:migrate", "Bring the database to this version's schema."),
        "invite": ("operators:invite", "Print a one-time sign-in link, or create an operator."),
        "backup": ("operators:backup", "Write the whole database to a file."),
        "restore": ("operators:restore", "Fill an empty database from a backup."),
    },
}


def _load(path: str) -> Any:
    """Imports leave no garbage, and looking for it takes a tenth of a short command's time."""
    gc.disable()
    try:
        return pkgutil.resolve_name(path)
    finally:
        gc.freeze()
        gc.enable()


class _Commands(TyperGroup):
    """Imports a command when it is called."""

    def __init__(self, **attributes: Any) -> None:
        super().__init__(**attributes)
        self._entries = {name: entry for section in COMMANDS.values() for name, entry in section.items()}
        for name in self._entries:
            self.add_command(TyperCommand(name))

    def get_command(self, ctx: Context, cmd_name: str) -> Command | None:
        if cmd_name not in self._entries:
            return None
        path, summary = self._entries[cmd_name]
        if cmd_name in COMMANDS["Commands on files"]:
            # The matrix products are small: threads gain little, and on a busy machine lose a great deal.
            os.environ.setdefault("OMP_NUM_THREADS", "1")
        target = _load(f"scalebank.cli.{path}")
        holder = typer.Typer(add_completion=False, rich_markup_mode=None)
        if isinstance(target, typer.Typer):
            holder.add_typer(target, name=cmd_name, help=summary, no_args_is_help=True)
            return typer.main.get_group(holder).commands[cmd_name]
        holder.command(cmd_name, help=f"{summary}\n\n{inspect.getdoc(target) or ''}")(target)
        return typer.main.get_command(holder)

    def format_commands(self, ctx: Context, formatter: Any) -> None:
        for heading, section in COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(name, summary) for name, (_, summary) in section.items()])
        with formatter.section("Exit codes"):
            formatter.write_dl([(str(code), meaning) for code, meaning in exits.MEANINGS.items()])


app = typer.Typer(
    cls=_Commands,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 110},
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"scalebank {metadata.version('scalebank')}")
        raise typer.Exit


@app.callback()
def _scalebank(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """An item bank and scale registry for item response theory.

    `scalebank COMMAND --help` gives a command's options, with examples.
    """


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="scalebank")
    except Refusal as refusal:
        sys.exit(exits.refused(refusal.code, refusal.message))
    except OSError as error:
        place = f"'{error.filename}': " if error.filename else ""
        sys.exit(exits.refused("system_error", f"{place}{error.strerror or error}."))
