"""`scalebank calibrate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer
from pydantic import Field

from scalebank import files, irt
from scalebank.cli import arguments, inputs, multidimensional, output
from scalebank.cli.calibration_tables import show_calibration
from scalebank.cli.link_tables import show_anchors, show_error
from scalebank.cli.options import Spread, with_options
from scalebank.contract import calibrating
from scalebank.contract import calibration as contract
from scalebank.contract.files import ParameterOptions
from scalebank.contract.link import Link
from scalebank.errors import Refusal
from scalebank.files.table import lookalikes, repeated

_FIXED = Spread("fixed")


class FixedCalibration(contract.Calibration):
    link: Link | None = Field(description="The recorded identity, with the evidence of a free calibration.")
    link_note: str | None = Field(default=None, description="Why there is no such evidence.")


@with_options(without=("designs",))
def calibrate(
    responses: Annotated[
        list[Path],
        typer.Argument(
            metavar="RESPONSES...", help="CSV, TSV, xlsx, SPSS, Parquet or JSON. Several are groups."
        ),
    ],
    *,
    items: arguments.ItemsPath = None,
    out: arguments.ParametersOut = None,
    as_json: output.AsJson = False,
    scale: arguments.Scale = None,
    options: contract.CalibrationOptions,
    reading: arguments.Reading,
    fixed: Annotated[
        Path | None,
        typer.Option(metavar="PARAMETERS", help="Hold these items' values, and estimate on their scale."),
    ] = None,
    fixed_cov: arguments.CovariancePath = None,
    free: Annotated[
        list[str] | None, typer.Option(metavar="ITEM", help="Estimate this item of --fixed anew.")
    ] = None,
    fixed_reading: Annotated[ParameterOptions, _FIXED],
) -> None:
    """With groups, each has its own mean and SD, and items are tested for DIF. With --fixed, a free
    calibration runs beside the fixed one and shows which anchors have drifted.

    \b
    Examples:
      scalebank calibrate spring.csv --out spring.json
      scalebank calibrate ratings.xlsx --model grm --missing 9,99
      scalebank calibrate countries.csv --items items.csv --group country
      scalebank calibrate two_traits.csv --items with_loads.csv
      scalebank calibrate autumn.csv --fixed bank.csv --fixed-exact --out autumn.json
    """
    if not fixed and (free or fixed_cov or fixed_reading.model_fields_set):
        raise typer.BadParameter("--free and the --fixed-... options need it.", param_hint="--fixed")
    given = inputs.Inputs(out)
    rows, loads = multidimensional.items_in(given, items, reading.encoding)
    if loads:
        multidimensional.refuse_options(fixed=fixed)
    read = given.parameters(fixed, fixed_reading, _FIXED, fixed_cov) if fixed else None
    bank = read.parameters if read else None
    notices = read.notices if read else files.Notices()
    free = list(dict.fromkeys([*(free or ()), *notices.find_ineligible_items()]))
    freed_items = bank.select(free).items if bank and free else ()
    designs = calibrating.inherit_models((row.design for row in rows), freed_items)
    held = bank.select([name for name in bank.by_name if name not in free]) if bank else None
    parts = {
        path: given.responses_to(held.items, read.uncoded, _FIXED, path, reading, rows)
        if read and held
        else given.responses(path, reading, rows)
        for path in responses
    }
    data, options = _together(
        parts, calibrating.override_designs(designs, held.items if held else ()), options
    )
    inputs.check_listed(rows, data.items)
    name = scale or "-".join(filter(None, [*(path.stem for path in responses), reading.only_group]))
    name = f"{name} (new)" if bank and name == bank.scale else name
    samples = [part.sample_name(options.weighting == "frequency") for part in parts.values()]
    if loads:
        multidimensional.calibrate(
            data, loads, designs, options, scale=name, samples=samples, out=out, as_json=as_json
        )
        return
    with output.progress("Calibrating") as progress:
        fit, answer = calibrating.calibrate(
            data, options, designs=designs, fixed=held, scale=name, samples=samples, progress=progress
        )
    if bank:
        answer = _with_free_run(answer, fit, bank, free, data, options, designs, samples)
    doubts = contract.doubts_among(answer.problems)
    inputs.write_parameters(out, lambda to: _exported(fit, answer, to, notices), doubts)
    output.result(answer, as_json, _show)
    output.distrust(doubts)


def _exported(fit: irt.Calibration, answer: contract.Calibration, to: str, notices: files.Notices) -> bytes:
    shown = None if to == "json" else answer.items
    return files.export_parameters(fit, to, answer=answer, shown=shown, notices=notices).data


def _together(
    parts: dict[Path, irt.Responses], designs: Sequence[irt.Design], options: contract.CalibrationOptions
) -> tuple[irt.Responses, contract.CalibrationOptions]:
    """Several files are groups, of which the first defines the scale."""
    names = inputs.scale_names({str(path): (path, None) for path in parts})
    item_names = dict.fromkeys(name for part in parts.values() for name in part.items)
    if alike := lookalikes(list(item_names)):
        raise Refusal("similar_identifiers", f"In these files, the items {repeated(*alike[0])}")
    return calibrating.concatenate_datasets(dict(zip(names, parts.values(), strict=True)), options, designs)


def _with_free_run(
    answer: contract.Calibration,
    fit: irt.Calibration,
    bank: irt.Parameters,
    freed: Sequence[str],
    data: irt.Responses,
    options: contract.CalibrationOptions,
    designs: Sequence[irt.Design],
    samples: Sequence[str],
) -> FixedCalibration:
    """Holding anchors fixed hides their drift. In the free run each item keeps its model and coding."""
    try:
        with output.progress("Calibrating freely") as progress:
            free, about = calibrating.calibrate_free_run(
                data, options, fit, designs=designs, samples=samples, progress=progress
            )
        link = irt.link_joint(source=fit, free=free, target=bank, exclude=freed, misfit=about.misfit)
        return FixedCalibration(**dict(answer), link=Link.of(link))
    except Refusal as refusal:
        note = f"The free calibration could not check the anchors for drift. {refusal.message}"
        return FixedCalibration(**dict(answer), link=None, link_note=note)


def _show(answer: contract.Calibration) -> None:
    show_calibration(answer)
    if not isinstance(answer, FixedCalibration):
        return
    if answer.link is None:
        output.line(f"\n{answer.link_note}")
        return
    output.line(f"\nThe result is on the scale of '{answer.link.target}': {answer.link.equation}")
    show_error(answer.link.error)
    show_anchors(answer.link)
    for advice in answer.link.advice:
        output.line(f"\n{advice.message}")
