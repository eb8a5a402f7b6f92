"""Between paths on the command line and the readers and writers, which know only bytes."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from scalebank import files, irt, limits
from scalebank.cli import output
from scalebank.cli.arguments import PARAMETERS, RESPONSES
from scalebank.cli.options import Spread, naming_flags, with_flags
from scalebank.contract.files import ExportFormat, FileOptions, ItemRow, ParameterOptions, ResponseOptions
from scalebank.errors import Refusal, listing
from scalebank.irt import multidimensional as multi


class Inputs:
    """A command's files. It remembers what it has read, so that no output replaces an input."""

    def __init__(self, *outputs: Path | None) -> None:
        self._outputs = [path for path in outputs if path]
        self._piped: dict[Path, bytes] = {}
        for path in self._outputs:
            if path.is_dir() or not path.parent.is_dir():
                raise Refusal("invalid_output", f"'{path}' is no file in a folder that exists.")
        if len({path.resolve() for path in self._outputs}) < len(self._outputs):
            raise Refusal("invalid_output", "Two outputs name the same file. Give each its own.")

    def read(self, path: Path) -> bytes:
        if any(out.exists() and out.samefile(path) for out in self._outputs):
            raise Refusal("input_overwritten", f"'{path}' is an input. Write the result to another file.")
        if not path.is_file():  # a pipe has no size, and can be read only once
            if path not in self._piped:
                with path.open("rb") as pipe:
                    self._piped[path] = pipe.read(limits.UPLOAD_BYTES + 1)
            return self._piped[path]
        limits.check(path.stat().st_size, limits.UPLOAD_BYTES, "bytes")
        return path.read_bytes()

    def items(self, path: Path | None, encoding: str | None = None) -> list[ItemRow]:
        """An item file in UTF-8 or, as its neighbour in the command is, in `encoding`."""
        if path is None:
            return []
        with naming_flags(FileOptions, Spread()):
            return files.read_items(self.read(path), str(path), FileOptions(encoding=encoding))

    def examine(
        self, path: Path, options: ResponseOptions, rows: Sequence[ItemRow], known: Iterable[irt.Design] = ()
    ) -> files.Reading:
        """The `known` designs take the place of those of the item file's `rows`."""
        designs = [*(row.design for row in rows), *known]
        return files.examine_responses(
            self.read(path), str(path), options, keys=_keys(rows), known_items=designs
        )

    def responses(
        self,
        path: Path,
        options: ResponseOptions,
        rows: Sequence[ItemRow],
        known: Iterable[irt.Design] = (),
        spread: Spread = RESPONSES,
    ) -> irt.Responses:
        reading = self.examine(path, options, rows, known)
        for note in reading.preview.notes:
            output.note(with_flags(note, ResponseOptions, spread))
        with naming_flags(ResponseOptions, spread):
            return reading.responses

    def responses_to(
        self,
        items: Sequence[irt.Item],
        uncoded: Collection[str],
        items_spread: Spread,
        path: Path,
        options: ResponseOptions,
        rows: Sequence[ItemRow],
        spread: Spread = RESPONSES,
    ) -> irt.Responses:
        """Responses to items with parameters, of which the `uncoded` are only assumed to start at code 0."""
        designs = designs_of(recoded(items, rows))
        ratings = files.assumed_ratings(items, uncoded, rows)
        known = [*(row.design for row in rows), *designs]
        if unclear := files.ratings_lacking_zero(
            self.read(path), str(path), options, ratings, keys=_keys(rows), known_items=known
        ):
            flag = items_spread.flag("first_code")
            raise Refusal(
                "first_code_needed",
                f"No answer to {listing(unclear, 3)} is 0, and the file of parameters does not say which "
                f"code is the lowest. Give {flag} 1 or {flag} 0, or each item's first_code in --items.",
            )
        return self.responses(path, options, rows, designs, spread)

    def parameters(
        self,
        path: Path,
        options: ParameterOptions,
        spread: Spread = PARAMETERS,
        covariance: Path | None = None,
        scale: str | None = None,
    ) -> files.ParameterFile:
        matrix = (self.read(covariance), str(covariance)) if covariance else None
        name = scale or options.form or path.stem
        with naming_flags(ParameterOptions, spread):
            parameter_file = files.examine_parameters(
                self.read(path), str(path), options, scale=name, covariance=matrix
            )
        for message in parameter_file.notices.format_messages(str(path)):
            output.note(message)
        return parameter_file


def require_first_codes(assumed_ratings: Collection[str], spread: Spread) -> None:
    """Reject ratings with an assumed first code, in a command that has no responses to confirm it."""
    if assumed_ratings:
        flag = spread.flag("first_code")
        raise Refusal(
            "first_code_needed",
            f"The file of parameters does not say which response code of {listing(assumed_ratings, 3)} is "
            f"the lowest, and this result depends on it. Give {flag} 1 or {flag} 0.",
        )


def _keys(rows: Iterable[ItemRow]) -> dict[str, str]:
    return {row.item: row.key for row in rows if row.key}


def designs_of(items: Iterable[irt.Item]) -> list[irt.Design]:
    return [ItemRow.model_validate(item).design for item in items]


def recoded[Item: (irt.Item, multi.Item)](items: Iterable[Item], rows: Iterable[ItemRow]) -> tuple[Item, ...]:
    """An item file says where the codes start in the responses beside it."""
    first = {row.item: row.first_code for row in rows if row.first_code is not None}
    return tuple(replace(item, first_code=first[item.item]) if item.item in first else item for item in items)


def check_listed(rows: Sequence[ItemRow], items: Collection[str]) -> None:
    """An item file may list more items or fewer, but one that lists none would be passed over in silence."""
    if rows and set(items).isdisjoint(row.item for row in rows):
        message = f"--items lists {listing((row.item for row in rows), 3)}, but none of {listing(items, 3)}."
        raise Refusal("unknown_item", f"{message} Check the file and its spelling.")


def scale_names(sides: Mapping[str, tuple[Path, str | None]]) -> list[str]:
    """A name of its own for each side's scale: its form, or else as much of its path as tells it apart."""
    choices = (
        [form or path.stem for path, form in sides.values()],
        [form or str(path) for path, form in sides.values()],
        [f"{form or path.stem} ({side})" for side, (path, form) in sides.items()],
    )
    return next(names for names in choices if len(set(names)) == len(names))


def write_parameters(
    path: Path | None, render: Callable[[ExportFormat], bytes], doubts: Sequence[str] = ()
) -> None:
    """If a `path` was given: in the format of its ending, or else as JSON."""
    if path and path.suffix.lower() not in (".csv", ".xlsx"):
        write(path, render(ExportFormat.JSON))
    elif path and doubts:
        output.note(f"'{path}' was not written: only JSON can say that a result is not to be trusted.")
    elif path:
        write(path, render(ExportFormat(path.suffix.lower()[1:])))


def write(path: Path, data: bytes) -> None:
    path.write_bytes(data)
    output.note(f"Wrote '{path}'.")
