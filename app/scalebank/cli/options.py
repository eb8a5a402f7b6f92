"""Command options made from the contract's request models, so that each option is declared once."""

import functools
import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import typer
from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from scalebank.errors import Refusal

Command = Callable[..., None]


@dataclass(frozen=True)
class Spread:
    """How a model's fields are named as options: `Annotated[ParameterOptions, Spread("source")]`."""

    prefix: str = ""
    renamed: tuple[tuple[str, str], ...] = ()
    without: tuple[str, ...] = ()

    def name(self, *path: str) -> str:
        own = "_".join(path)
        return dict(self.renamed).get(own) or "_".join(filter(None, (self.prefix, own)))

    def flag(self, *path: str) -> str:
        return "--" + self.name(*path).replace("_", "-")


def with_options(*, without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Spreads each of a command's parameters that is a pydantic model into an option for each field.

    A nested model's fields take its name as a prefix (`--grid-points`). `without` names fields that
    the command fills itself. Only the options that were given are passed to the model.
    """

    def decorate(command: Command) -> Command:
        parameters, models, paths = [], {}, {}
        for name, parameter in inspect.signature(command).parameters.items():
            if not _is_model(model := _alternatives(parameter.annotation)[0]):
                parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY))
                continue
            spread = getattr(parameter.annotation, "__metadata__", [Spread()])[0]
            models[name] = model, spread
            for path, field in _fields(model):
                if path[0] not in without + spread.without:
                    paths[spread.name(*path)] = (name, *path)
                    parameters.append(_option(spread.name(*path), field))

        @functools.wraps(command)
        def run(**given: Any) -> None:
            values: dict[str, Any] = {name: {} for name in models}
            for option, (*parents, last) in paths.items():
                if (value := given.pop(option)) is not None:
                    functools.reduce(lambda at, key: at.setdefault(key, {}), parents, values)[last] = value
            command(**given, **{name: _validated(*models[name], values[name]) for name in models})

        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _is_model(kind: object) -> bool:
    return inspect.isclass(kind) and issubclass(kind, BaseModel)


def _alternatives(kind: Any) -> list[Any]:
    """The plain types behind an annotation, other than None."""
    if get_origin(kind) is Annotated:
        return _alternatives(get_args(kind)[0])
    if get_origin(kind) in (Union, UnionType):
        return [each for part in get_args(kind) if part is not type(None) for each in _alternatives(part)]
    return [kind]


def _fields(model: type[BaseModel]) -> Iterator[tuple[tuple[str, ...], FieldInfo]]:
    for name, field in model.model_fields.items():
        kind = _alternatives(field.annotation)[0]
        if _is_model(kind):
            yield from (((name, *path), inner) for path, inner in _fields(kind))
        else:
            yield (name,), field


def _metavar(kind: Any) -> str:
    if get_origin(kind) is Literal:
        return "|".join(map(str, get_args(kind)))
    if inspect.isclass(kind) and issubclass(kind, Enum):
        return "|".join(str(member.value) for member in kind)
    return {int: "N", float: "NUMBER"}.get(kind, "TEXT")


def _option(name: str, field: FieldInfo) -> inspect.Parameter:
    """Values stay text, for pydantic to read as it reads a form."""
    flag, kinds = name.replace("_", "-"), _alternatives(field.annotation)
    explanation = " ".join((field.description or "").split())
    if not field.is_required() and isinstance(field.default, str | int | float):
        explanation += f" [default: {str(field.default).lower()}]"
    annotation: Any
    if kinds == [bool]:
        annotation = Annotated[bool | None, typer.Option(f"--{flag}/--no-{flag}", help=explanation)]
    elif get_origin(kinds[0]) in (list, tuple):
        metavar = _metavar(_alternatives(get_args(kinds[0])[0])[0])
        option = typer.Option(f"--{flag}", metavar=metavar, help=f"{explanation} May be repeated.")
        annotation = Annotated[list[str] | None, option]
    else:
        metavar = "|".join(map(_metavar, kinds))
        annotation = Annotated[str | None, typer.Option(f"--{flag}", metavar=metavar, help=explanation)]
    default = inspect.Parameter.empty if field.is_required() else None
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _validated(model: type[BaseModel], spread: Spread, values: dict[str, Any]) -> BaseModel:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        if isinstance(cause := first.get("ctx", {}).get("error"), Refusal):
            raise cause from None
        path = [part for part in first["loc"] if isinstance(part, str)]
        raise typer.BadParameter(first["msg"], param_hint=spread.flag(*path) if path else None) from None


def with_flags(message: str, model: type[BaseModel], spread: Spread) -> str:
    """The readers name an option as `only_group`, which on the command line is --only-group."""
    fields = model.model_fields.keys() - set(spread.without)
    return re.sub(
        r"`(\w+)`", lambda found: spread.flag(found[1]) if found[1] in fields else found[0], message
    )


@contextmanager
def naming_flags(model: type[BaseModel], spread: Spread) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise type(refusal)(refusal.code, with_flags(refusal.message, model, spread)) from None
