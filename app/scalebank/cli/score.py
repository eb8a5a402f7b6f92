"""`scalebank score`, `score-table` and `equate`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from pydantic import Field

from scalebank import files, irt
from scalebank.cli import arguments, inputs, multidimensional, output
from scalebank.cli.calibration_tables import note_merges, show_scores
from scalebank.cli.link_tables import note_advice, show_equating
from scalebank.cli.options import Spread, with_options
from scalebank.contract.base import Request
from scalebank.contract.equating import Equating, EquatingOptions
from scalebank.contract.files import ItemRow, ParameterOptions
from scalebank.contract.link import LinkOptions
from scalebank.contract.scores import Method, Scores, ScoreTable
from scalebank.errors import Refusal, listing
from scalebank.irt.scoring.persons import check_known

_ERRORS = ("exact", "se_a", "se_b")
_BESIDE_RESPONSES = Spread(
    renamed=(("encoding", "parameters_encoding"), ("sheet", "parameters_sheet")), without=_ERRORS
)
_ALONE, _FROM, _TO = Spread(without=_ERRORS), Spread("from"), Spread("to")

FormPath = Annotated[
    Path | None, typer.Option(metavar="ITEMS", help="A file that lists the items added up. By default all.")
]


class _Prior(Request):
    prior_mean: float | None = Field(default=None, ge=-1e6, le=1e6)
    """Of the normal prior of EAP and MAP. By default that of the scale's reference population."""
    prior_sd: float | None = Field(default=None, ge=1e-6, le=1e6)
    """Of that prior."""

    def on(self, parameters: irt.Parameters) -> irt.Group:
        own = parameters.prior
        mean = own.mean if self.prior_mean is None else self.prior_mean
        return irt.Group("all", mean, own.sd if self.prior_sd is None else self.prior_sd)


class _Scoring(_Prior):
    method: Method = irt.ScoringMethod.EAP
    """The posterior's mean or mode, maximum likelihood, or Warm's weighted likelihood."""


@with_options()
def score(
    responses: arguments.ResponsesPath,
    *,
    parameters: Annotated[
        Path, typer.Option("--parameters", metavar="PARAMETERS", help="Ours, or another program's.")
    ],
    items: arguments.ItemsPath = None,
    out: arguments.TableOut = None,
    as_json: output.AsJson = False,
    scoring: _Scoring,
    reading: arguments.Reading,
    parameter_reading: Annotated[ParameterOptions, _BESIDE_RESPONSES],
) -> None:
    """Items are matched by identifier. An answer to an item without parameters is refused.

    \b
    Examples:
      scalebank score autumn.csv --parameters spring.json
      scalebank score raw.xlsx --items keys.csv --parameters bank.csv --method wle --out scores.csv
      scalebank score ratings.sav --parameters published.csv --first-code 1
    """
    given = inputs.Inputs(out)
    side = multidimensional.Side(parameters, parameter_reading, _BESIDE_RESPONSES)
    if side.is_multidimensional(given):
        method = [] if scoring.method == "eap" else [f"method {scoring.method}"]
        multidimensional.refuse_options([*method, *scoring.model_fields_set - {"method"}])
        multidimensional.score(given, side, responses, items, reading, out=out, as_json=as_json)
        return
    read = given.parameters(parameters, parameter_reading, _BESIDE_RESPONSES)
    bank, rows = read.parameters, given.items(items, reading.encoding)
    data = given.responses_to(bank.items, read.uncoded, _BESIDE_RESPONSES, responses, reading, rows)
    inputs.check_listed(rows, data.items)
    bank = replace(bank, items=inputs.recoded(bank.items, rows))
    if unscored_items := [entry.item for entry in bank.set_aside if entry.item in data.items]:
        output.note(f"Responses to {listing(unscored_items)} are not scored: '{parameters}' sets them aside.")
    with output.progress("Scoring") as progress:
        scores = irt.score(data, bank, method=scoring.method, prior=scoring.on(bank), progress=progress)
    if out:
        inputs.write(out, files.write_scores(scores))
    if as_json:
        output.json(Scores.of(scores))
    elif not out:
        show_scores(Scores.of(scores))


@with_options()
def score_table(
    parameters: arguments.ParametersPath,
    *,
    items: FormPath = None,
    out: arguments.TableOut = None,
    as_json: output.AsJson = False,
    prior: _Prior,
    reading: Annotated[ParameterOptions, _ALONE],
) -> None:
    """The table holds for persons who answered every item.

    \b
    Examples:
      scalebank score-table spring.json
      scalebank score-table bank.csv --items short_form.csv --out table.csv
    """
    given = inputs.Inputs(out)
    read = given.parameters(parameters, reading, _ALONE)
    form = _form(read, given.items(items, reading.encoding), "--items", _ALONE)
    answer = ScoreTable.of(irt.score_table(form, prior=prior.on(read.parameters)))
    if out:
        inputs.write(
            out, files.write_csv(files.frame_of([dict(row, scale=answer.scale) for row in answer.table]))
        )
    if as_json:
        output.json(answer)
    elif not out:
        output.line(f"EAP scores on '{answer.scale}' for the summed scores of {len(answer.items)} items")
        output.table(
            "", ["Score", "Theta", "SE", "Share"], [(r.score, r.theta, r.se, r.share) for r in answer.table]
        )
    note_merges(answer.merged_codes)


@with_options()
def equate(
    *,
    first: Annotated[
        Path, typer.Option("--from", metavar="PARAMETERS", help="The form whose scores are converted.")
    ],
    second: Annotated[
        Path, typer.Option("--to", metavar="PARAMETERS", help="The form that they are converted to.")
    ],
    from_items: FormPath = None,
    to_items: FormPath = None,
    from_cov: arguments.CovariancePath = None,
    to_cov: arguments.CovariancePath = None,
    same_scale: Annotated[bool, typer.Option("--same-scale", help="The forms need no link.")] = False,
    exclude: arguments.Exclude = None,
    out: arguments.TableOut = None,
    as_json: output.AsJson = False,
    options: EquatingOptions,
    linking: LinkOptions,
    from_reading: Annotated[ParameterOptions, _FROM],
    to_reading: Annotated[ParameterOptions, _TO],
) -> None:
    """A form is all of a file's items, or those of --from-items or --to-items. The files are first linked
    through the items they share, as by `scalebank link`, and the link's error is part of the table's.

    \b
    Examples:
      scalebank equate --from autumn.json --to spring.json
      scalebank equate --from b.csv --to a.csv --same-scale --equating-method observed_score
    """
    if same_scale and (exclude or linking.model_fields_set):
        raise typer.BadParameter(
            "It makes no link, and so takes no options of one.", param_hint="--same-scale"
        )
    given = inputs.Inputs(out)
    names = inputs.scale_names({"from": (first, from_reading.form), "to": (second, to_reading.form)})
    source = given.parameters(first, from_reading, _FROM, from_cov, names[same_scale])
    target = given.parameters(second, to_reading, _TO, to_cov, names[1])
    transformation = None
    if not same_scale:
        link = irt.link(
            source=source.parameters,
            target=target.parameters,
            exclude=exclude or (),
            ineligible=source.notices.merge(target.notices).find_ineligible_items(),
            misfit=[*source.misfit, *target.misfit],
            options=linking.to_irt(),
        )
        transformation = link.transformation
        note_advice(link)
    answer = Equating.of(
        options,
        from_form=_form(source, given.items(from_items, from_reading.encoding), "--from-items", _FROM),
        to_form=_form(target, given.items(to_items, to_reading.encoding), "--to-items", _TO),
        transformation=transformation,
        names=(names[0], names[1]),
    )
    if out:
        about = {"from_form": answer.from_form, "to_form": answer.to_form, "method": answer.method}
        inputs.write(out, files.write_csv(files.frame_of([dict(row) | about for row in answer.table])))
    if as_json:
        output.json(answer)
    elif not out:
        show_equating(answer)
    note_merges(answer.merged_codes)


def _form(read: files.ParameterFile, listed: list[ItemRow], flag: str, spread: Spread) -> irt.Parameters:
    """The items that are added up."""
    form = read.parameters
    if names := [row.item for row in listed]:
        check_known(names, form.by_name, form.scale)
        form = form.select(names)
    else:
        try:
            form.check_whole_form()
        except Refusal as refusal:
            raise Refusal(refusal.code, f"{refusal.message} Give that list as {flag}.") from None
    inputs.require_first_codes(files.assumed_ratings(form.items, read.uncoded, listed), spread)
    return replace(form, items=inputs.recoded(form.items, listed))
