"""`scalebank link-forms`."""

from pathlib import Path
from typing import Annotated

import typer

from scalebank import files
from scalebank.cli import arguments, inputs, output
from scalebank.cli.link_tables import show_network
from scalebank.cli.options import Spread, naming_flags, with_options
from scalebank.contract.files import ParameterOptions
from scalebank.contract.network import NetworkOptions, link_forms
from scalebank.errors import Refusal, listing

_FORMS = Spread(without=("form",))


@with_options()
def command(
    parameters: Annotated[
        list[Path],
        typer.Argument(metavar="PARAMETERS...", help="A file for each form, or one with a column 'form'."),
    ],
    *,
    target: Annotated[
        str | None, typer.Option(metavar="FORM", help="Whose scale is kept. By default the first's.")
    ] = None,
    cov: Annotated[
        list[str] | None,
        typer.Option(metavar="FORM=FILE", help="A form's covariance matrix. May be repeated."),
    ] = None,
    items: arguments.ItemsPath = None,
    as_json: output.AsJson = False,
    options: NetworkOptions,
    reading: Annotated[ParameterOptions, _FORMS],
) -> None:
    """It shows each form's routes to the target, their average and the simultaneous estimates, and tests
    each loop. A form is named as its file is, without the ending.

    \b
    Examples:
      scalebank link-forms 2023.json 2024.json 2025.json 2026.json --target 2023
      scalebank link-forms items.csv --target F1 --cov F1=f1_vcov.csv --cov F2=f2_vcov.csv
    """
    given = inputs.Inputs()
    parameter_files = _read_forms(given, parameters, reading, cov or [])
    forms = [parameter_file.parameters for parameter_file in parameter_files]
    ineligible_items = {
        name
        for parameter_file in parameter_files
        for name in parameter_file.notices.find_ineligible_items()
        if sum(name in form.by_name for form in forms) > 1
    }
    if ineligible_items:
        output.note(f"Retired or compromised, and so no anchors: {listing(sorted(ineligible_items))}.")
        options = options.model_copy(update={"exclude": sorted({*options.exclude, *ineligible_items})})
    rows = given.items(items, reading.encoding)
    inputs.check_listed(rows, [item.item for form in forms for item in form.items])
    testlets = {row.item: row.testlet for row in rows if row.testlet}
    with output.progress("Linking") as progress:
        answer = link_forms(forms, target or forms[0].scale, options, testlets=testlets, progress=progress)
    output.result(answer, as_json, show_network)


def _read_forms(
    given: inputs.Inputs, paths: list[Path], reading: ParameterOptions, cov: list[str]
) -> list[files.ParameterFile]:
    places: list[tuple[Path, str | None]] = []
    for path in paths:
        with naming_flags(ParameterOptions, _FORMS):
            inside = files.forms_in(given.read(path), str(path), reading)
        places += [(path, form) for form in inside] if inside else [(path, None)]
    names = inputs.scale_names({str(number): place for number, place in enumerate(places, 1)})
    covariances = {form: Path(file) for form, file in arguments.pairs(cov, "--cov")}
    if unknown := [form for form in covariances if form not in names]:
        raise Refusal(
            "unknown_form", f"--cov names {listing(unknown)}. Write FORM=FILE, for one of {listing(names)}."
        )
    return [
        given.parameters(path, reading.model_copy(update={"form": form}), _FORMS, covariances.get(name), name)
        for name, (path, form) in zip(names, places, strict=True)
    ]
