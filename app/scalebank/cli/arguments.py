"""The arguments that several commands share. Commands against a server use these without the readers."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from scalebank.cli import exits
from scalebank.cli.options import Spread
from scalebank.contract.files import ExportFormat, ResponseOptions

_ENDINGS = (".csv", ".tsv", ".xlsx", ".xls", ".json", ".sav", ".parquet", ".zip", ".html")
_OURS = (".csv", ".xlsx", ".json")


def file_option(help: str, *endings: str) -> Any:
    """An output. No program opens a file whose ending promises another format than it has."""
    return typer.Option(metavar="FILE", help=help, callback=lambda path: path and ending_in(path, endings))


def ending_in(path: Path, endings: tuple[str, ...]) -> Path:
    if (ending := path.suffix.lower()) in _ENDINGS and ending not in endings:
        raise typer.BadParameter(f"'{path}' would be no {ending} file. End it in {' or '.join(endings)}.")
    return path


def format_of(path: Path, to: ExportFormat | None) -> ExportFormat:
    """The format that --to names, or else the file's ending."""
    if to:
        ending_in(path, (f".{to}",) if f".{to}" in _OURS else (".zip",))
    elif path.suffix.lower() not in _OURS:
        raise typer.BadParameter(f"The ending of '{path}' names no format to write.", param_hint="--to")
    return to or ExportFormat(path.suffix.lower()[1:])


RESPONSES = Spread(renamed=(("group_column", "group"),))
TWO_SIDES = replace(RESPONSES, without=("only_group",))
PARAMETERS = Spread()

Reading = Annotated[ResponseOptions, RESPONSES]
ResponsesPath = Annotated[
    Path, typer.Argument(metavar="RESPONSES", help="CSV, TSV, xlsx, SPSS, Parquet or JSON.")
]
ParametersPath = Annotated[Path, typer.Argument(metavar="PARAMETERS", help="Ours, or another program's.")]
ItemsPath = Annotated[
    Path | None,
    typer.Option(
        "--items", metavar="ITEMS", help="item,model,ncat, and perhaps first_code, key, testlet, content."
    ),
]
Exclude = Annotated[list[str] | None, typer.Option(metavar="ITEM", help="No anchor. May be repeated.")]
OnlyGroup = Annotated[
    str | None, typer.Option(metavar="GROUP", help="Read only this group of those responses.")
]
CovariancePath = Annotated[Path | None, typer.Option(metavar="FILE", help="A labelled covariance matrix.")]
Scale = Annotated[str | None, typer.Option(help="The scale's name. By default the file's.")]
To = Annotated[
    ExportFormat | None,
    typer.Option(case_sensitive=False, help="The format. By default the file's ending decides."),
]
TableOut = Annotated[Path | None, file_option("Write the table as CSV, and do not print it.", ".csv")]
ParametersOut = Annotated[
    Path | None, file_option("Write the resulting items: .json (with covariance), .csv or .xlsx.", *_OURS)
]


def pairs(texts: Sequence[str], flag: str) -> list[tuple[str, str]]:
    """The two sides of each `NAME=VALUE`."""
    if wrong := [text for text in texts if "=" not in text]:
        raise typer.BadParameter(f"'{exits.printable(wrong[0])}' has no '='.", param_hint=flag)
    return [(name, value) for name, _, value in (text.rpartition("=") for text in texts)]
