"""`scalebank link`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from scalebank import files, irt
from scalebank.cli import arguments, inputs, link_report, multidimensional, output
from scalebank.cli.link_tables import show_link
from scalebank.cli.options import Spread, with_options
from scalebank.contract.files import ParameterOptions, ResponseOptions
from scalebank.contract.link import Link, LinkOptions

_SOURCE, _TARGET = Spread("source"), Spread("target")
_THROUGH_PERSONS = {"common_persons": irt.link_persons, "equivalent_groups": irt.link_groups}

Design = Literal["common_items", "common_persons", "equivalent_groups"]
Responses = Annotated[Path | None, typer.Option(metavar="FILE", help="For a design without anchors.")]


@with_options()
def link(
    *,
    source: Annotated[Path, typer.Option(metavar="PARAMETERS", help="The calibration to be transformed.")],
    target: Annotated[
        Path, typer.Option(metavar="PARAMETERS", help="The calibration or bank whose scale is kept.")
    ],
    source_cov: arguments.CovariancePath = None,
    target_cov: arguments.CovariancePath = None,
    exclude: arguments.Exclude = None,
    items: arguments.ItemsPath = None,
    out: arguments.ParametersOut = None,
    report: Annotated[Path | None, arguments.file_option("Write the linking report.", ".html")] = None,
    as_json: output.AsJson = False,
    options: LinkOptions,
    least_squares: Annotated[
        bool, typer.Option("--least-squares", help="In several dimensions, match parameters and not curves.")
    ] = False,
    source_reading: Annotated[ParameterOptions, _SOURCE],
    target_reading: Annotated[ParameterOptions, _TARGET],
    design: Annotated[Design, typer.Option(help="What connects the two scales.")] = "common_items",
    source_responses: Responses = None,
    target_responses: Responses = None,
    source_group: arguments.OnlyGroup = None,
    target_group: arguments.OnlyGroup = None,
    reading: Annotated[ResponseOptions, arguments.TWO_SIDES],
) -> None:
    """It finds A and B in theta_target = A * theta_source + B. Items that share an identifier are the
    anchors. A flag only advises: an anchor is used until you --exclude it. --out writes the source's
    items on the target scale.

    \b
    Examples:
      scalebank link --source autumn.json --target spring.json
      scalebank link --source autumn.json --target bank.csv --target-exact --exclude I07 --out linked.csv
      scalebank link --source new.csv --source-cov new_vcov.csv --target old.csv --target-cov old_vcov.csv
      scalebank link --source b.json --target a.json --design common_persons \\
          --source-responses b.csv --target-responses a.csv
    """
    given = link_report.Inputs(out, report)
    names = inputs.scale_names(
        {"source": (source, source_reading.form), "target": (target, target_reading.form)}
    )
    sides = (
        multidimensional.Side(source, source_reading, _SOURCE, source_cov, names[0]),
        multidimensional.Side(target, target_reading, _TARGET, target_cov, names[1]),
    )
    if any(side.is_multidimensional(given) for side in sides):
        multidimensional.refuse_options(design=design != "common_items", items=items, report=report)
        multidimensional.link(
            given, *sides, options, least_squares, exclude=exclude or (), out=out, as_json=as_json
        )
        return
    if least_squares:
        raise typer.BadParameter("It is for files of several dimensions.", param_hint="--least-squares")
    ours = given.parameters(source, source_reading, _SOURCE, source_cov, names[0])
    theirs = given.parameters(target, target_reading, _TARGET, target_cov, names[1])
    rows = given.items(items, reading.encoding)
    inputs.check_listed(rows, [*ours.parameters.by_name, *theirs.parameters.by_name])

    def answered(
        side: files.ParameterFile, spread: Spread, path: Path, group: str | None
    ) -> tuple[irt.Parameters, irt.Responses]:
        own, chosen = side.parameters, reading.model_copy(update={"only_group": group})
        data = given.responses_to(own.items, side.uncoded, spread, path, chosen, rows, arguments.TWO_SIDES)
        return replace(own, items=inputs.recoded(own.items, rows)), data

    notices = ours.notices.merge(theirs.notices)
    result: irt.Link
    if design == "common_items":
        if source_responses or target_responses or source_group or target_group:
            raise typer.BadParameter("Responses are for --design common_persons or equivalent_groups.")
        result = irt.link(
            source=ours.parameters,
            target=theirs.parameters,
            exclude=exclude or (),
            ineligible=notices.find_ineligible_items(),
            misfit=[*ours.misfit, *theirs.misfit],
            testlets={row.item: row.testlet for row in rows if row.testlet},
            content={row.item: row.content for row in rows if row.content},
            options=options.to_irt(),
        )
    else:
        if exclude or options.model_fields_set:
            raise typer.BadParameter(f"--design {design} has no anchors, and so none of their options.")
        if not (source_responses and target_responses):
            raise typer.BadParameter(f"--design {design} needs --source-responses and --target-responses.")
        new, new_data = answered(ours, _SOURCE, source_responses, source_group)
        old, old_data = answered(theirs, _TARGET, target_responses, target_group)
        result = _THROUGH_PERSONS[design](
            source=new, target=old, source_responses=new_data, target_responses=old_data
        )
    answer = Link.of(result)
    inputs.write_parameters(
        out,
        lambda to: files.export_parameters(result.parameters, to, uncoded=ours.uncoded, notices=notices).data,
    )
    given.write_report(answer, (source, ours.parameters), (target, theirs.parameters))
    output.result(answer, as_json, show_link)
