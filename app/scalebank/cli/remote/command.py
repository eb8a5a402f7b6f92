"""What every command against a server shares: the connection, the bank, --json, waiting and errors."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, get_args

import typer
from pydantic import BaseModel, Field, SerializeAsAny, TypeAdapter, ValidationError
from typer.core import TyperGroup

from scalebank.cli import exits, output
from scalebank.cli.arguments import ending_in
from scalebank.cli.options import Command, Spread, with_flags, with_options
from scalebank.cli.remote import views
from scalebank.client import Bank, Client, File, Pending, ServerError
from scalebank.contract import base
from scalebank.contract.jobs import Job
from scalebank.errors import Refusal, Unauthenticated


def _checked_key(text: str) -> str:
    try:
        return TypeAdapter(base.Key).validate_python(text)
    except ValidationError:
        raise typer.BadParameter(
            "Use up to 100 letters, digits, dots, hyphens and underscores, with a letter or digit first."
        ) from None


Key = Annotated[str, typer.Argument(metavar="KEY", callback=_checked_key, help="The record's name.")]
OptionalKey = Annotated[str | None, typer.Argument(metavar="KEY", help="Show only this one.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Why. It goes into the audit trail.")]
OptionalReason = Annotated[
    str | None, typer.Option(metavar="TEXT", help="Why. It goes into the audit trail.")
]
Limit = Annotated[int | None, typer.Option(min=1, metavar="N", help="Stop after this many.")]
Destination = Annotated[
    Path, typer.Option("--out", metavar="PATH", help="A file, or a folder to add one to.", show_default=False)
]
_BankKey = Annotated[str, typer.Option("--bank", envvar="SCALEBANK_BANK", metavar="KEY", help="The bank.")]


class _Listing(BaseModel):
    results: list[SerializeAsAny[BaseModel]]


class Waiting(base.Request):
    wait: bool = True
    """Wait for the result. Otherwise print the job, which goes on."""
    timeout: float | None = Field(default=None, ge=0)
    """Stop waiting after this many seconds."""

    def result[Result](self, pending: Pending[Result]) -> Result | Job:
        if not self.wait:
            return pending.job
        try:
            with output.progress(f"{pending.job.kind.capitalize()} '{pending.job.subject}'") as progress:
                return pending.wait(timeout=self.timeout, progress=progress)
        except KeyboardInterrupt:
            output.note(f"The job goes on. To end it: scalebank jobs cancel {pending.job.id}")
            raise


def command(
    *, show: Callable[[Any], None] = views.show, then: Callable[[Any], None] | None = None
) -> Callable[[Callable[..., object]], Command]:
    """Makes a command of a function that takes a `Client` or a `Bank` first, and returns the answer.

    Its request models become options, with a field `key` as the first argument. The answer is printed as
    JSON, or else by `show` unless it went to --out. `then` may end the command with another exit code.
    """

    def decorate(function: Callable[..., object]) -> Command:
        signature = inspect.signature(function)
        subject, *own = signature.parameters.values()
        added = [_keyword("bank", _BankKey)] if subject.annotation is Bank else []
        if signature.return_annotation is not None:
            added.append(_keyword("as_json", output.AsJson, default=False))

        @functools.wraps(function)
        def run(bank: str | None = None, as_json: bool = False, **given: Any) -> None:
            with _reported(own), Client() as client:
                answer = function(client if bank is None else client.bank(bank), **given)
                answer = list(answer) if isinstance(answer, Iterator) else answer
            if as_json:
                output.json(answer if isinstance(answer, BaseModel) else _Listing(results=answer))
            elif answer is not None and not given.get("out"):
                show(answer)
            if then:
                then(answer)

        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in own]
        vars(run)["__signature__"] = inspect.Signature([*added, *parameters])
        return _with_key_argument(with_options()(run))

    return decorate


def group(sections: Mapping[str, Mapping[str, Command]], epilog: str | None = None) -> typer.Typer:
    """Sub-commands under headings. The first line of each one's docstring is its summary."""

    class Sections(TyperGroup):
        def format_commands(self, ctx: object, formatter: Any) -> None:
            for heading, section in sections.items():
                summaries = [
                    (name, (each.__doc__ or "").partition("\n")[0]) for name, each in section.items()
                ]
                with formatter.section(heading):
                    formatter.write_dl(summaries)

    app = typer.Typer(cls=Sections, epilog=epilog, rich_markup_mode=None)
    for section in sections.values():
        for name, each in section.items():
            app.command(name)(each)
    return app


def save(file: File, destination: Path) -> None:
    if not destination.is_dir():
        ending_in(destination, (Path(file.name).suffix,))
    output.note(f"Wrote '{file.save(destination)}'.")


def _keyword(name: str, annotation: object, default: object = inspect.Parameter.empty) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=annotation, default=default)


def _with_key_argument(spread: Command) -> Command:
    signature = inspect.signature(spread)
    if (key := signature.parameters.get("key")) and key.default is key.empty:
        others = [each for each in signature.parameters.values() if each is not key]
        vars(spread)["__signature__"] = inspect.Signature([_keyword("key", Key), *others])
        spread.__annotations__["key"] = Key
    return spread


@contextmanager
def _reported(parameters: Sequence[inspect.Parameter]) -> Iterator[None]:
    try:
        yield
    except ServerError as error:
        exits.refused(error.code, error.message)
        raise typer.Exit(exits.UNAVAILABLE) from None
    except Unauthenticated as refusal:
        about_token = refusal.code in ("missing_token", "invalid_token")
        advice = " Commands take theirs from SCALEBANK_TOKEN." if about_token else ""
        raise Unauthenticated(refusal.code, refusal.message + advice) from None
    except Refusal as refusal:
        raise type(refusal)(refusal.code, _with_flags(refusal.message, parameters)) from None


def _with_flags(message: str, parameters: Sequence[inspect.Parameter]) -> str:
    """The server names a field as `only_group`, which here is --only-group."""
    for parameter in parameters:
        kind, extra = get_args(parameter.annotation) or (parameter.annotation, Spread())
        if inspect.isclass(kind) and issubclass(kind, BaseModel):
            message = with_flags(message, kind, extra)
        elif isinstance(extra, typer.models.OptionInfo):
            message = message.replace(f"`{parameter.name}`", Spread().flag(parameter.name))
    return message
