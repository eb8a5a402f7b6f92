"""What commands print: results on standard output, notes and progress on standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer
from pydantic import BaseModel
from rich.cells import cell_len
lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from scalebank.cli import exits

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, as the REST API does.")]


def line(text: str = "") -> None:
    print(exits.printable(text))


def note(text: str) -> None:
    print(exits.printable(f"Note: {text}"), file=sys.stderr)


def json(answer: BaseModel) -> None:
    print(answer.model_dump_json(indent=2))


def result[Answer: BaseModel](answer: Answer, as_json: bool, show: Callable[[Answer], None]) -> None:
    """Call it after writing any file, since a reader that stops early, such as `head`, ends the command."""
    (json if as_json else show)(answer)


def cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:z.3f}"
    if isinstance(value, list | tuple):
        return " ".join(map(cell, value))
    return exits.printable(str(value)).replace("\n", " ")


def _width(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A table that is never cut to the terminal's width, with numbers to the right. No rows, no table."""
    values = list(rows)
    if not values:
        return
    columns = []
    for name, column in zip(header, zip(*values, strict=True), strict=True):
        texts = [cell(name), *map(cell, column)]
        width = max(map(_width, texts))
        texts.insert(1, "-" * width)
        right = any(type(value) in (int, float) for value in column)
        gaps = (" " * (width - _width(text)) for text in texts)
        columns.append([gap + text if right else text + gap for gap, text in zip(gaps, texts, strict=True)])
    line(f"\n{title}" if title else "")
    print("\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True)))


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """A function to call with the fraction that is done. The bar is drawn only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    with Progress(*columns, TimeElapsedColumn(), console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(cell(label), total=1.0)
        yield lambda done: bar.update(task, completed=done)


def distrust(reasons: Iterable[str]) -> None:
    """Ends the command with its own exit code, if there is any reason not to trust what it showed."""
    if listed := list(reasons):
        for reason in listed:
            print(exits.printable(f"Not to be trusted: {reason}"), file=sys.stderr)
        raise typer.Exit(exits.UNTRUSTED)
