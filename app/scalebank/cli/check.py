"""`scalebank check`."""

import typer

from scalebank.cli import arguments, exits, inputs, output
from scalebank.cli.calibration_tables import show_preview
from scalebank.cli.options import with_options


@with_options()
def check(
    responses: arguments.ResponsesPath,
    *,
    items: arguments.ItemsPath = None,
    as_json: output.AsJson = False,
    reading: arguments.Reading,
) -> None:
    """It lists every problem by row and column, and ends with exit code 1 if there is one.

    \b
    Examples:
      scalebank check spring.xlsx --sheet Data --missing 9,99
      scalebank check raw.csv --items keys.csv --omitted X
    """
    given = inputs.Inputs()
    preview = given.examine(responses, reading, given.items(items, reading.encoding)).preview
    output.result(preview, as_json, show_preview)
    if preview.problem_count:
        raise typer.Exit(exits.REFUSED)
