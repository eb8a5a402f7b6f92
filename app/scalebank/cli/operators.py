"""Commands that reach the database itself. SCALEBANK_DATABASE_URL or SCALEBANK_DATA_DIR says which."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from scalebank import settings
from scalebank.cli import output
from scalebank.contract.access import NewPerson
from scalebank.db import backup as backups
from scalebank.db import migrate as migrations
from scalebank.db.engine import sessions_on
from scalebank.errors import NotFound, Refusal
from scalebank.server import database
from scalebank.server import serve as server
from scalebank.services import people
from scalebank.services.context import OPERATOR, Call

_say = partial(print, flush=True)


def serve(
    demo: Annotated[bool, typer.Option("--demo", help="Add a bank of simulated data to explore.")] = False,
    host: Annotated[str | None, typer.Option(help="The address to listen on. [default: 127.0.0.1]")] = None,
    port: Annotated[int | None, typer.Option(help="0 takes any free port. [default: 8000]")] = None,
    workers: Annotated[
        int | None, typer.Option(help="Long jobs to run at once. 0 serves only the API and the console.")
    ] = None,
    api_processes: Annotated[int | None, typer.Option(help="Processes that answer. [default: 1]")] = None,
) -> None:
    """Without SCALEBANK_DATABASE_URL, an embedded PostgreSQL keeps the data under SCALEBANK_DATA_DIR.

    \b
    scalebank serve --demo
    scalebank serve --host 0.0.0.0 --api-processes 4 --workers 0
    """
    chosen = settings.load(host=host, port=port, workers=workers, api_processes=api_processes)
    server.serve(chosen, _say, demo=demo)


def worker(
    workers: Annotated[int | None, typer.Option(min=1, help="Long jobs to run at once.")] = None,
) -> None:
    """Any number of these can share one database, from any number of machines.

    \b
    scalebank worker --workers 4
    """
    server.work(settings.load(workers=workers or settings.load().workers or 1), _say)


def migrate() -> None:
    """`serve` and `worker` do this too, when they start.

    \b
    scalebank migrate
    """
    with database.opened(settings.load()) as db:
        output.line(f"The database is at schema revision {migrations.upgrade(db.engine)}.")


def invite(
    name: Annotated[str, typer.Argument(help="A user name or an e-mail address.")],
    new_operator: Annotated[
        bool, typer.Option("--new-operator", help="Create NAME as an operator: an admin of every bank.")
    ] = False,
) -> None:
    """Without --new-operator, NAME must exist, and keeps their rights. The link sets or resets the password.

    On a server that has no operator yet, `scalebank invite admin` creates the first.

    The link starts with SCALEBANK_PUBLIC_URL or, without it, with SCALEBANK_HOST and SCALEBANK_PORT.

    \b
    scalebank invite admin
    scalebank invite lead@example.org --new-operator
    """
    try:
        request = NewPerson(name=name, operator=new_operator)
    except ValidationError:
        raise Refusal(
            "invalid_name", f"'{name}' is no user name. Use letters, digits and . _ @ + -"
        ) from None
    chosen = settings.load()
    with database.opened(chosen) as db:
        migrations.require_data(db.engine)
        migrations.upgrade(db.engine)
        with sessions_on(db.engine).begin() as session:
            try:
                link = people.invite_from_host(Call(session, OPERATOR), request, chosen.address)
            except NotFound as error:
                message = f"There is no person '{name}'. Check the spelling, or pass --new-operator."
                raise NotFound(error.code, message) from None
    if link.purpose == "password_reset":
        output.note(f"This link resets the password of the existing account '{link.person}'.")
    output.line(link.url)


def backup(file: Annotated[Path, typer.Argument(help="A file that does not exist yet.")]) -> None:
    """The server may keep running. The file holds responses, so only its owner can read it.

    \b
    scalebank backup scalebank.dump
    """
    configuration = settings.load()
    with database.opened(configuration) as db:
        backups.back_up(db.url, db.engine, file, configuration.postgres_bin_dir)
    output.line(f"Wrote {file} ({file.stat().st_size:,} bytes).")


def restore(file: Annotated[Path, typer.Argument(help="A file that `scalebank backup` wrote.")]) -> None:
    """Restore before the first `serve`. Embedded and outside databases take each other's backups.

    \b
    SCALEBANK_DATA_DIR=restored scalebank restore scalebank.dump
    """
    configuration = settings.load()
    with database.opened(configuration) as db:
        backups.restore(db.url, db.engine, file, configuration.postgres_bin_dir)
        output.line(f"Restored {file}, at schema revision {migrations.upgrade(db.engine)}.")
