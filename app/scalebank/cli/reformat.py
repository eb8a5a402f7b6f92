"""`scalebank reformat`."""

from pathlib import Path
from typing import Annotated

import typer

from scalebank import files
from scalebank.cli import arguments, inputs
from scalebank.cli.options import with_options
from scalebank.contract.files import ParameterOptions


@with_options()
def reformat(
    parameters: arguments.ParametersPath,
    *,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")],
    to: arguments.To = None,
    cov: arguments.CovariancePath = None,
    scale: arguments.Scale = None,
    reading: Annotated[ParameterOptions, arguments.PARAMETERS],
) -> None:
    """Only JSON keeps a covariance. A format for R is a zip file, with a script that loads and checks it.

    \b
    Examples:
      scalebank reformat mirt_items.csv --cov mirt_vcov.csv --out spring.json
      scalebank reformat bank.PAR --D 1.7 --out bank.csv
      scalebank reformat spring.json --to mirtcat --out spring-mirtcat.zip
    """
    format = arguments.format_of(out, to)
    read = inputs.Inputs(out).parameters(parameters, reading, covariance=cov, scale=scale)
    download = files.export_parameters(read.parameters, format, uncoded=read.uncoded, notices=read.notices)
    inputs.write(out, download.data)
