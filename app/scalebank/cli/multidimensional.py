"""`calibrate`, `link` and `score`, when their files describe two or three dimensions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from scalebank import irt
from scalebank.cli import arguments, inputs, output
from scalebank.cli.options import Spread, naming_flags
from scalebank.contract import multidimensional as contract
from scalebank.contract.calibrating import chosen_items
from scalebank.contract.calibration import CalibrationOptions, doubts_among
from scalebank.contract.files import FileOptions, ItemRow, ParameterOptions
from scalebank.contract.link import LinkOptions
from scalebank.errors import Refusal
from scalebank.files import multidimensional as files
from scalebank.irt import multidimensional as multi
from scalebank.irt.multidimensional.criteria import Method

Loads = dict[str, list[int]]

_PRIORS = ("priors", "slope_prior", "intercept_prior")
_CALIBRATION_OPTIONS = {"model", *_PRIORS, "weighting", "tolerance", "max_cycles", "covariance", "leave_out"}


@dataclass(frozen=True)
class Side:
    """A parameter file, and how to read it."""

    path: Path
    options: ParameterOptions
    spread: Spread
    covariance: Path | None = None
    scale: str | None = None

    def is_multidimensional(self, given: inputs.Inputs) -> bool:
        return files.is_multidimensional(given.read(self.path), str(self.path), self.options)

    def read(self, given: inputs.Inputs) -> files.ParameterFile:
        if not self.is_multidimensional(given):
            message = f"'{self.path}' has one dimension, and the other file several. Calibrate both alike."
            raise Refusal("scales_do_not_meet", message)
        with naming_flags(ParameterOptions, self.spread):
            return files.read_parameters(
                given.read(self.path),
                str(self.path),
                self.options,
                scale=self.scale or self.options.form or self.path.stem,
                covariance=(given.read(self.covariance), str(self.covariance)) if self.covariance else None,
            )


def items_in(given: inputs.Inputs, path: Path | None, encoding: str | None) -> tuple[list[ItemRow], Loads]:
    """An item file's rows and, if it describes several dimensions, each item's loadings."""
    with naming_flags(FileOptions, Spread()):
        read = files.read_loads(given.read(path), str(path), FileOptions(encoding=encoding)) if path else []
    return [row for row, _ in read] or given.items(path, encoding), {row.item: each for row, each in read}


def refuse_options(names: Iterable[str] = (), **given: object) -> None:
    """Passing over an option in silence would give another result than was asked for."""
    if flags := sorted(Spread().flag(name) for name in [*names, *filter(given.get, given)]):
        raise Refusal("unsupported_option", f"In several dimensions there is no {', '.join(flags)}.")


def calibrate(
    data: irt.Responses,
    loads: Loads,
    designs: Sequence[irt.Design],
    options: CalibrationOptions,
    *,
    scale: str,
    samples: Sequence[str],
    out: Path | None,
    as_json: bool,
) -> None:
    # Several files set a reference group, and are refused as groups.
    refuse_options(options.model_fields_set - {"reference_group"} - _CALIBRATION_OPTIONS)
    data, left_out = chosen_items(data, options)
    with output.progress("Calibrating") as progress:
        fit = multi.calibrate(
            data,
            loads=loads,
            model=options.model,
            designs=designs,
            priors=options.irt_priors(),
            covariance=options.covariance,
            scale=scale,
            weighting=options.weighting,
            tolerance=options.tolerance,
            max_cycles=options.max_cycles,
            samples=samples,
            progress=progress,
        )
    fit = replace(fit, set_aside=fit.set_aside + left_out)
    answer = contract.Calibration.of(fit)
    doubts = doubts_among(answer.problems)
    inputs.write_parameters(out, lambda to: files.write_parameters(fit, to), doubts)
    output.result(answer, as_json, _show_calibration)
    output.distrust(doubts)


def _show_calibration(fit: contract.Calibration) -> None:
    output.line(f"Calibration '{fit.scale}': {len(fit.items):,} items, {len(fit.population.mean)} dimensions")
    output.line(
        f"{fit.n_persons:,} persons; {'' if fit.converged else 'NOT '}converged after {fit.cycles} cycles"
    )
    output.line(f"Log-likelihood {fit.log_likelihood:.3f}, AIC {fit.aic:.1f}, BIC {fit.bic:.1f}")
    errors = fit.population.se_covariance
    pairs = [
        (f"{k + 1} and {j + 1}", row[k], errors and errors[j][k])
        for j, row in enumerate(fit.population.covariance)
        for k in range(j)
    ]
    output.table("Correlations", ["Dimensions", "Estimate", "SE"], pairs)
    rows = [(item.item, item.model, item.a, item.se_a, item.d, item.se_d) for item in fit.items]
    output.table("Items (D = 1)", ["Item", "Model", "Slopes", "SE", "Intercepts", "SE"], rows)
    output.table("Set aside", ["Item", "Reason"], [(each.item, each.reason) for each in fit.set_aside])
    for problem in fit.problems:
        output.line(f"\n{problem.message}")


def link(
    given: inputs.Inputs,
    source: Side,
    target: Side,
    options: LinkOptions,
    least_squares: bool,
    *,
    exclude: Iterable[str],
    out: Path | None,
    as_json: bool,
) -> None:
    refuse_options(options.model_fields_set - {"method", "grid_scale"})
    ours = source.read(given)
    result = multi.link(
        source=ours.parameters,
        target=target.read(given).parameters,
        method="least_squares" if least_squares else cast(Method, str(options.method)),
        grid_scale=options.grid_scale,
        exclude=exclude,
    )
    inputs.write_parameters(out, lambda to: files.write_parameters(result.parameters, to, ours.uncoded))
    output.result(contract.Link.with_evidence(result), as_json, _show_link)


def _show_link(answer: contract.Link) -> None:
    output.line(f"{answer.equation}\n")
    output.line(f"By {answer.method}, on {sum(anchor.used for anchor in answer.anchors)} anchors")
    parts = {name: getattr(answer.error, name) for name in ("sampling", "anchors", "total")}
    rows = [(name, part and part.A, part and part.B) for name, part in parts.items()]
    output.table("Standard errors", ["Source", "A, row by row", "B"], rows)
    if answer.error.reason:
        output.line(answer.error.reason)
    output.table("Methods", ["Method", "Equation"], [(each.method, each.equation) for each in answer.methods])
    output.table("Anchors", ["Item", "Used", "Gap"], [(a.item, a.used, a.gap) for a in answer.anchors])


def score(
    given: inputs.Inputs,
    side: Side,
    responses: Path,
    items: Path | None,
    reading: arguments.Reading,
    *,
    out: Path | None,
    as_json: bool,
) -> None:
    read = side.read(given)
    rows, _ = items_in(given, items, reading.encoding)
    if not read.has_population:
        output.note(
            f"'{side.path}' has no columns mean1, cov11, ..., so the prior is standard and uncorrelated."
        )
    codings = [item.coding for item in read.parameters.items]
    data = given.responses_to(codings, read.uncoded, side.spread, responses, reading, rows)
    bank = replace(read.parameters, items=inputs.recoded(read.parameters.items, rows))
    with output.progress("Scoring") as progress:
        answer = contract.Scores.of(multi.score(data, bank, ignore=read.set_aside, progress=progress))
    if out:
        inputs.write(out, files.write_scores(answer, read.parameters.dimensions))
    if as_json:
        output.json(answer)
    elif not out:
        listed = [(each.person, each.theta, each.se, each.answered) for each in answer.scores]
        output.table(f"Scores on '{answer.scale}' by EAP", ["Person", "Theta", "SE", "Answered"], listed)
