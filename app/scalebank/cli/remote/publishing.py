"""Metrics, releases and reporting scales, and the scores and conversions that come from them.

The readers and writers take a tenth of a second to import, so only a command that needs them does so.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer
from pydantic import BaseModel

from scalebank.cli import arguments, output
from scalebank.cli.calibration_tables import note_merges
from scalebank.cli.options import Spread
from scalebank.cli.remote.command import Destination, OptionalKey, Reason, command, save
from scalebank.cli.remote.score_impact import DryRun, SkipPrompt, confirm_score_impact
from scalebank.client import Bank, File
from scalebank.contract import analyses, conversions, reporting, scoring
from scalebank.contract import metrics as contract
from scalebank.contract.score_impact import ScoreImpact
from scalebank.errors import listing
lazy from scalebank import files
lazy from scalebank.cli.inputs import Inputs

Metric = Annotated[str, typer.Argument(metavar="METRIC")]
Version = Annotated[str, typer.Argument(metavar="VERSION", help="Such as math@2.")]
Release = Annotated[int | None, typer.Option(metavar="N", help="By default the latest.")]

_NOTICE_COLUMNS = {
    "withdrawn": "withdrawn_links",
    "unscored_items": "unscored_items",
    "scored_compromised_items": "scored_compromised_items",
}


def _caution(answer: object) -> None:
    """What a user must know of numbers, wherever they were written."""
    if withdrawn := getattr(getattr(answer, "transformation", None) or answer, "withdrawn", None):
        output.note(f"This release rests on links that were later withdrawn: {listing(withdrawn)}.")
    if isinstance(answer, scoring.CompromisedItems):
        if answer.unscored_items:
            output.note(f"Compromised, and not scored: {listing(answer.unscored_items)}.")
        if answer.scored_compromised_items:
            output.note(
                f"Compromised, but scored by this release: {listing(answer.scored_compromised_items)}."
            )
    note_merges(getattr(answer, "merged_codes", {}))


@command()
def create_metric(bank: Bank, request: contract.NewMetric) -> contract.Metric:
    """Make a calibration's scale a metric, and publish its items as release 1.

    \b
    Examples:
      scalebank bank create-metric math --base spring
      scalebank bank create-metric math --base spring --exclude M31 --reason "Its slope ran away."
    """
    return bank.metrics.create(request)


@command()
def metrics(bank: Bank, key: OptionalKey = None) -> contract.Metric | Iterator[contract.Metric]:
    """List metrics, or show one's versions.

    \b
    Example:
      scalebank bank metrics math
    """
    return bank.metrics.list() if key is None else bank.metrics.get(key)


@command()
def renorm(bank: Bank, request: contract.NewVersion) -> contract.Metric:
    """Draft a metric's next version, by constants or by a new standard population.

    Conversions to a draft can be tried. Nothing else changes until it is activated.

    \b
    Examples:
      scalebank bank renorm --source math@1 --target math@2 --standard autumn --reason "New norms."
      scalebank bank renorm --source math@1 --target math@2 --A 1.1 --B -0.2 --reason "As agreed."
    """
    return bank.metrics.draft(request.source.partition("@")[0], request)


@command()
def activate(
    bank: Bank, version: Version, dry_run: DryRun = False, yes: SkipPrompt = False
) -> contract.Metric | ScoreImpact:
    """Publish every item on a drafted version.

    It first shows how far scores would move and, on a terminal, asks for confirmation.

    \b
    Examples:
      scalebank bank activate math@2 --dry-run
      scalebank bank activate math@2
    """
    key, number = _split(version)
    if dry_run:
        return bank.metrics.preview_activation(key, number)
    if bank.metrics.get(key).metric != version:
        confirm_score_impact(bank.metrics.preview_activation(key, number), skip_prompt=yes)
    return bank.metrics.activate(key, number)


@command()
def retire(bank: Bank, version: Version, reason: Reason) -> contract.Metric:
    """Close a version to new work. Its releases and conversions stay.

    \b
    Example:
      scalebank bank retire math@1 --reason "No platform reports on it any more."
    """
    return bank.metrics.retire(*_split(version), reason=reason)


@command(then=_caution)
def releases(
    bank: Bank,
    metric: Metric,
    release: Annotated[int | None, typer.Argument(metavar="N", help="Show this one's items.")] = None,
) -> contract.Release | Iterator[contract.ReleaseSummary]:
    """List a metric's releases, or show one.

    \b
    Examples:
      scalebank bank releases math
      scalebank bank releases math 2
    """
    return bank.releases.list(metric) if release is None else bank.releases.get(metric, release)


@command()
def diff(
    bank: Bank,
    metric: Metric,
    since: Annotated[int, typer.Option(metavar="N", help="The earlier release.")],
    release: Release = None,
) -> contract.Difference:
    """Show what changed between two releases.

    \b
    Example:
      scalebank bank diff math --since 1
    """
    return bank.releases.difference(metric, release, since=since)


@command()
def export(
    bank: Bank,
    name: Annotated[
        str, typer.Argument(metavar="SCALE", help="A metric, a metric version or a calibration.")
    ],
    release: Release = None,
    to: arguments.To = None,
    destination: Destination = Path(),
) -> None:
    """Save a release, or a calibration, for another program.

    Into a folder it writes CSV. A format for R is a zip file, with a script that loads and checks it.

    \b
    Examples:
      scalebank bank export math --out bank.xlsx
      scalebank bank export math --release 2 --to mirtcat
      scalebank bank export autumn --out autumn.json
    """
    format = (to or "csv") if destination.is_dir() else arguments.format_of(destination, to)
    if release is None and "@" not in name and name not in (metric.key for metric in bank.metrics.list()):
        save(bank.calibrations.export(name, format), destination)
        return
    chosen = bank.releases.get(name, release)
    save(bank.releases.export(name, chosen.release, format=format), destination)
    _caution(chosen)


@command()
def create_reporting_scale(
    bank: Bank,
    request: Annotated[reporting.NewReportingScale, Spread(without=("cuts",))],
    cut: Annotated[
        list[str] | None, typer.Option(metavar="LEVEL=SCORE", help="A level's lowest score. May be repeated.")
    ] = None,
    dry_run: DryRun = False,
    yes: SkipPrompt = False,
) -> reporting.ReportingScale | ScoreImpact:
    """Define reported scores as intercept + slope * theta, with levels.

    To change a scale, give it whole under its next --version. The command then first shows how far scores
    would move and, on a terminal, asks for confirmation.

    \b
    Example:
      scalebank bank create-reporting-scale T --metric math --intercept 50 --slope 10 --cut pass=45
    """
    cuts = [{"level": level, "score": score} for level, score in arguments.pairs(cut or (), "--cut")]
    if dry_run:
        return bank.reporting_scales.preview(request, cuts=cuts)
    if request.version > 1 and bank.reporting_scales.get(request.key).version < request.version:
        confirm_score_impact(bank.reporting_scales.preview(request, cuts=cuts), skip_prompt=yes)
    return bank.reporting_scales.create(request, cuts=cuts)


@command()
def reporting_scales(
    bank: Bank, key: OptionalKey = None
) -> reporting.ReportingScale | Iterator[reporting.ReportingScale]:
    """List every version of the reporting scales.

    \b
    Example:
      scalebank bank reporting-scales
    """
    return bank.reporting_scales.list() if key is None else bank.reporting_scales.get(key)


@command(then=_caution)
def convert(
    bank: Bank,
    between: conversions.Between,
    value: Annotated[
        list[float] | None,
        typer.Option(metavar="NUMBER", help="A theta or a reported score. May be repeated."),
    ] = None,
) -> conversions.Conversion | conversions.RoutedTransformation:
    """Show the transformation between two scales, and convert values by it.

    \b
    Examples:
      scalebank bank convert --source autumn --target math
      scalebank bank convert --source autumn --target T --value -1 --value 0.5
    """
    return bank.convert(between, values=value) if value else bank.transformation(between)


@command(then=_caution)
def score(
    bank: Bank,
    file: arguments.ResponsesPath,
    request: Annotated[scoring.FileScoring, arguments.RESPONSES],
    out: arguments.TableOut = None,
) -> scoring.ReleaseScores:
    """Score a file of responses on a release. The responses are not stored.

    \b
    Examples:
      scalebank bank score autumn.csv --metric math --reporting-scale T --out scores.csv
      scalebank bank score autumn.csv --metric math --release 2 --method wle
    """
    answer = bank.score_file(File(Inputs(out).read(file), file.name), request)
    _write(out, answer.scores, answer, "method", "metric", "release", "reporting_scale")
    return answer


@command(then=_caution)
def score_table(
    bank: Bank,
    form: Annotated[str, typer.Argument(metavar="FORM")],
    pins: scoring.ScoreTableRequest,
    out: arguments.TableOut = None,
) -> scoring.ScoreTable:
    """Make a table from a form's summed scores to theta and reported scores.

    \b
    Example:
      scalebank bank score-table autumn --metric math --reporting-scale T
    """
    answer = bank.score_table(form, pins)
    _write(out, answer.table, answer, "form", "metric", "release", "reporting_scale")
    return answer


@command(then=_caution)
def equate(
    bank: Bank, request: analyses.EquatingRequest, out: arguments.TableOut = None
) -> analyses.FormEquating:
    """Convert summed scores on one form to those on another.

    \b
    Example:
      scalebank bank equate --metric math --from-form autumn --to-form spring
    """
    answer = bank.equate(request)
    _write(out, answer.table, answer, "from_form", "to_form", "method", "scale", "release")
    return answer


@command()
def simulate(bank: Bank, request: analyses.SimulationRequest, destination: Destination = Path()) -> None:
    """Save responses that are simulated from a release or a calibration.

    \b
    Example:
      scalebank bank simulate --scale math --persons 2000 --seed 1 --out simulated.csv
    """
    save(bank.simulate(request), destination)


def _split(version: str) -> tuple[str, int]:
    metric, _, number = version.partition("@")
    if not number.isdecimal():
        raise typer.BadParameter("Write it with its number, as in math@2.", param_hint="VERSION")
    return metric, int(number)


def _write(out: Path | None, rows: Sequence[BaseModel], answer: BaseModel, *about: str) -> None:
    """Each row repeats the fields `about`, so that the file says which scale and release it is on."""
    if out:
        same = answer.model_dump(mode="json", include=set(about))
        same |= {
            column: " ".join(names)
            for field, column in _NOTICE_COLUMNS.items()
            if (names := getattr(answer, field))
        }
        records = [row.model_dump(mode="json") | same for row in rows]
        save(File(files.write_csv(files.frame_of(records)), "table.csv"), out)
