"""Datasets and calibrations."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated

import typer

from scalebank.cli import arguments, exits, output
from scalebank.cli.options import Spread
from scalebank.cli.remote.command import Key, OptionalKey, Reason, Waiting, command
from scalebank.cli.remote.tables import table
from scalebank.client import Bank
from scalebank.contract import datasets as contract
from scalebank.contract import runs
from scalebank.contract.calibration import CalibrationOptions, doubts_among
from scalebank.contract.jobs import Job
from scalebank.errors import listing

# --group names a column here too, as it does for the commands on files.
DATASET = Spread(renamed=(*arguments.RESPONSES.renamed, ("group", "group_name")))

PersonOption = Annotated[list[str], typer.Option(metavar="ID", help="An identifier. May be repeated.")]


def _print_erased_dataset(dataset: contract.ErasedDataset) -> None:
    table("", [dataset])
    table("Other datasets that still have these identifiers", dataset.other_datasets)


def _print_matches(title: str, matches: contract.PersonMatches) -> None:
    table(title, matches.datasets)
    if matches.unmatched_persons:
        output.line(f"Not found: {listing(matches.unmatched_persons, 100)}")


def _end_on_problems(answer: object) -> None:
    if isinstance(answer, contract.DatasetPreview) and answer.problem_count:
        raise typer.Exit(exits.REFUSED)


def _end_on_doubts(answer: object) -> None:
    if isinstance(answer, runs.CalibrationRecord):
        output.distrust(doubts_among(answer.problems))


@command(then=_end_on_problems)
def upload(
    bank: Bank,
    file: arguments.ResponsesPath,
    request: Annotated[contract.NewDataset, DATASET],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show how it is read and every problem, and store nothing.")
    ] = False,
) -> contract.Dataset | contract.DatasetPreview:
    """Store a file of responses as a dataset.

    Items and a form that are new are registered. Raw answers are scored by the bank's keys.

    \b
    Examples:
      scalebank bank upload spring spring.xlsx --missing 9 --dry-run
      scalebank bank upload spring spring.xlsx --missing 9 --occasion 2026-04
    """
    if not dry_run:
        return bank.datasets.upload(file, request)
    options = request.model_dump(exclude_unset=True, exclude={"key"})
    return bank.datasets.preview(file, None, **options | {"form": request.form or request.key})


@command()
def datasets(bank: Bank, key: OptionalKey = None) -> contract.Dataset | Iterator[contract.Dataset]:
    """List datasets.

    \b
    Example:
      scalebank bank datasets
    """
    return bank.datasets.list() if key is None else bank.datasets.get(key)


@command(show=_print_erased_dataset)
def erase(
    bank: Bank,
    key: Key,
    reason: Reason,
    person: Annotated[list[str] | None, typer.Option(metavar="ID", help="May be repeated.")] = None,
    everyone: Annotated[bool, typer.Option("--everyone", help="Erase all of its responses.")] = False,
) -> contract.ErasedDataset:
    """Remove persons' responses from a dataset, for good.

    Calibrations, releases and the audit chain stay whole. The reason is kept, so it must name no one.

    \b
    Examples:
      scalebank bank erase spring --person 1042 --reason "Asked for by the person."
      scalebank bank erase spring --everyone --reason "The retention period has ended."
    """
    if bool(person) == everyone:
        raise typer.BadParameter("Give either --person or --everyone.")
    return bank.datasets.erase(key, reason=reason, persons=None if everyone else person)


@command(show=partial(_print_matches, "Datasets with these identifiers"))
def find_persons(bank: Bank, person: PersonOption) -> contract.PersonMatches:
    """List the datasets that hold some persons.

    \b
    Example:
      scalebank bank find-persons --person S-204817
    """
    return bank.persons.search(persons=person)


@command(show=partial(_print_matches, "Erased from"))
def erase_persons(
    bank: Bank,
    person: PersonOption,
    reason: Reason,
    dataset: Annotated[list[str] | None, typer.Option(metavar="KEY", help="May be repeated.")] = None,
    all_datasets: Annotated[
        bool, typer.Option("--all-datasets", help="Each identifier means one person throughout the bank.")
    ] = False,
) -> contract.PersonMatches:
    """Remove persons' responses from several datasets or from all, for good.

    One identifier can mean different people in different datasets, so run find-persons first.

    \b
    Examples:
      scalebank bank erase-persons --person S-204817 --all-datasets --reason "Requested by the person."
      scalebank bank erase-persons --person 17 --dataset spring --dataset autumn --reason "Requested."
    """
    if bool(dataset) == all_datasets:
        raise typer.BadParameter("Give either --dataset or --all-datasets.")
    return bank.persons.erase(
        persons=person, reason=reason, datasets=dataset or None, all_datasets=all_datasets
    )


@command(then=_end_on_doubts)
def calibrate(
    bank: Bank,
    key: Key,
    *,
    dataset: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="By default the one named KEY. Several are groups of one run."),
    ] = None,
    fixed: Annotated[
        str | None, typer.Option(metavar="SCALE", help="A metric or a calibration whose values are held.")
    ] = None,
    release: Annotated[
        int | None, typer.Option(metavar="N", help="Of --fixed. By default the latest.")
    ] = None,
    options: Annotated[CalibrationOptions, Spread(without=("designs",))],
    waiting: Waiting,
) -> runs.CalibrationRecord | Job:
    """Estimate item parameters from datasets.

    \b
    Examples:
      scalebank bank calibrate spring --model 2pl
      scalebank bank calibrate both --dataset spring --dataset autumn
      scalebank bank calibrate autumn-fixed --dataset autumn --fixed math
    """
    return waiting.result(
        bank.calibrations.start(options, key=key, datasets=dataset or [key], fixed=fixed, release=release)
    )


@command(then=_end_on_doubts)
def import_parameters(
    bank: Bank,
    file: arguments.ParametersPath,
    request: runs.ImportedCalibration,
    cov: arguments.CovariancePath = None,
) -> runs.CalibrationRecord:
    """Store another program's parameters as a calibration.

    Without a covariance, a declared error or --exact, their error is unknown.

    \b
    Examples:
      scalebank bank import-parameters spring-2019 mirt_items.csv --cov mirt_vcov.csv
      scalebank bank import-parameters published bank.PAR --D 1.7 --exact
    """
    return bank.calibrations.upload(file, request, covariance=cov)


@command()
def create_scale(bank: Bank, key: Key) -> runs.CalibrationRecord:
    """Name a past scale of which only a link's constants are known.

    \b
    Example:
      scalebank bank create-scale spring-2015
    """
    return bank.calibrations.create_scale(key)


@command(then=_end_on_doubts)
def calibrations(
    bank: Bank, key: OptionalKey = None
) -> runs.CalibrationRecord | Iterator[runs.CalibrationSummary]:
    """List calibrations, or show one.

    \b
    Example:
      scalebank bank calibrations spring
    """
    return bank.calibrations.list() if key is None else bank.calibrations.get(key)
