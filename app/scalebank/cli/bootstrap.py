"""`scalebank bootstrap`."""

from pathlib import Path
from typing import Annotated

import typer

from scalebank import irt
from scalebank.cli import arguments, inputs, output
from scalebank.cli.link_tables import note_advice, show_bootstrap
from scalebank.cli.options import Spread, with_options
from scalebank.contract import calibration
from scalebank.contract.bootstrap import Bootstrap, BootstrapOptions
from scalebank.contract.calibrating import calibrate, sample
from scalebank.contract.files import ParameterOptions, ResponseOptions
from scalebank.contract.link import LinkOptions
from scalebank.errors import Refusal

_BANK = Spread("bank")
_NUMERICS = ("grid_points", "grid_low", "grid_high", "tolerance", "max_cycles")
_CALIBRATION = Spread(without=("designs", "covariance", "dif", *_NUMERICS))


@with_options(without=("flag_rule", "flag_alpha", "flag_size", "flag_z"))
def bootstrap(
    *,
    source: Annotated[Path, typer.Option(metavar="RESPONSES", help="Those whose scale is transformed.")],
    target: Annotated[
        Path | None, typer.Option(metavar="RESPONSES", help="Those whose scale is kept.")
    ] = None,
    bank: Annotated[Path | None, typer.Option(metavar="PARAMETERS", help="In place of --target.")] = None,
    bank_cov: arguments.CovariancePath = None,
    source_group: arguments.OnlyGroup = None,
    target_group: arguments.OnlyGroup = None,
    items: arguments.ItemsPath = None,
    exclude: arguments.Exclude = None,
    as_json: output.AsJson = False,
    options: BootstrapOptions,
    calibrating: Annotated[calibration.CalibrationOptions, _CALIBRATION],
    linking: LinkOptions,
    reading: Annotated[ResponseOptions, arguments.TWO_SIDES],
    bank_reading: Annotated[ParameterOptions, _BANK],
) -> None:
    """It calibrates and links as `calibrate` and `link` do, and then again for each resample. A bank
    has no persons to resample, so its parameters are drawn from their covariance.

    \b
    Examples:
      scalebank bootstrap --source autumn.csv --target spring.csv --replicates 500
      scalebank bootstrap --source autumn.csv --bank bank.csv --bank-exact --model grm
    """
    other = target or bank
    if other is None or (target and bank):
        raise typer.BadParameter("Give either --target or --bank.")
    given = inputs.Inputs()
    rows = given.items(items, reading.encoding)
    designs = [row.design for row in rows]
    names = inputs.scale_names(
        {"source": (source, source_group), "target": (other, target_group or bank_reading.form)}
    )

    def calibrated(path: Path, group: str | None, scale: str) -> tuple[irt.Parameters, irt.Sample | None]:
        chosen = reading.model_copy(update={"only_group": group})
        data = given.responses(path, chosen, rows, spread=arguments.TWO_SIDES)
        inputs.check_listed(rows, data.items)
        fit, answer = calibrate(
            data, calibrating.model_copy(update={"dif": False}), designs=designs, scale=scale
        )
        if doubts := calibration.doubts_among(answer.problems):
            raise Refusal(
                "untrusted_calibration", f"The calibration of '{scale}' cannot be trusted. {doubts[0]}"
            )
        return fit, sample(data, calibrating, designs)

    ours, our_sample = calibrated(source, source_group, names[0])
    if target:
        theirs, their_sample = calibrated(target, target_group, names[1])
    else:
        theirs, their_sample = (
            given.parameters(other, bank_reading, _BANK, bank_cov, names[1]).parameters,
            None,
        )
    link = irt.link(source=ours, target=theirs, exclude=exclude or (), options=linking.to_irt())
    note_advice(link)
    with output.progress("Resampling") as progress:
        result = irt.bootstrap(
            link, source=our_sample, target=their_sample, progress=progress, **dict(options)
        )
    output.result(Bootstrap.of(result), as_json, show_bootstrap)
