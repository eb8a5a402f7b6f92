"""`scalebank simulate`."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from scalebank import files, irt, limits
from scalebank.cli import arguments, inputs
from scalebank.cli.options import Spread, with_options
from scalebank.contract.files import ParameterOptions
from scalebank.errors import Refusal
from scalebank.irt.simulation import draw_theta

_PARAMETER_FLAGS = Spread(without=("exact", "se_a", "se_b"))


@with_options()
def simulate(
    parameters: arguments.ParametersPath,
    *,
    out: Annotated[Path, arguments.file_option("The CSV of responses to write.", ".csv")],
    persons: Annotated[int, typer.Option(min=1, max=limits.PERSONS, help="How many.")] = 1000,
    mean: Annotated[float | None, typer.Option(help="Of theta. By default the file's population's.")] = None,
    sd: Annotated[float | None, typer.Option(min=0, help="Of theta. By default the population's.")] = None,
    length: Annotated[
        int | None, typer.Option(min=1, help="Give each person this many items, at random.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same responses.")] = 0,
    thetas: Annotated[
        Path | None, arguments.file_option("A CSV to write the true thetas to.", ".csv")
    ] = None,
    reading: Annotated[ParameterOptions, _PARAMETER_FLAGS],
) -> None:
    """Sparse responses are written with a row for each answer.

    \b
    Examples:
      scalebank simulate bank.csv --persons 2000 --out spring.csv
      scalebank simulate bank.csv --mean 0.3 --sd 1.1 --length 20 --seed 2 --out autumn.csv
    """
    parameter_file = inputs.Inputs(out, thetas).parameters(parameters, reading)
    bank = parameter_file.parameters
    inputs.require_first_codes(files.assumed_ratings(bank.items, parameter_file.uncoded), _PARAMETER_FLAGS)
    if length and length > len(bank.items):
        raise Refusal(
            "too_few_items", f"'{parameters}' has {len(bank.items)} items. Give a shorter --length."
        )
    limits.check(persons * (length or len(bank.items)), limits.RESPONSES, "responses")
    rng = np.random.default_rng(seed)
    theta = draw_theta(bank.population, persons, rng, mean, sd)
    given = [rng.choice(len(bank.items), length, replace=False) for _ in theta] if length else None
    responses = irt.simulate(bank.items, theta, rng=rng, given=given)
    inputs.write(out, files.write_responses(responses))
    if thetas:
        truth = files.frame_of([{"person": n, "theta": value} for n, value in enumerate(theta.tolist(), 1)])
        inputs.write(thetas, files.write_csv(truth))
