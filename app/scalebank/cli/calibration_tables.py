"""Calibrations, scores and previews of files as text."""

from itertools import zip_longest

from scalebank.cli import arguments, output
from scalebank.cli.options import with_flags
from scalebank.contract.calibration import Calibration
from scalebank.contract.files import Preview, ResponseOptions
from scalebank.contract.scores import Scores
from scalebank.errors import listing
lazy from scalebank.files.findings import describe  # imports the readers, which few remote commands need


def show_calibration(calibration: Calibration) -> None:
    output.line(f"Calibration '{calibration.scale}': {len(calibration.items):,} items")
    if calibration.log_likelihood is not None:
        ending = "converged" if calibration.converged else "NOT converged"
        output.line(f"{calibration.n_persons:,} persons; {ending} after {calibration.cycles} cycles")
        output.line(
            f"Log-likelihood {calibration.log_likelihood:.3f}, "
            f"AIC {calibration.aic:.1f}, BIC {calibration.bic:.1f}"
        )
    if priors := [f"{kind} {prior}" for kind, prior in calibration.priors or () if prior]:
        output.line(f"Priors: {', '.join(priors)}")
    if calibration.reliability:
        output.line(f"Empirical reliability {calibration.reliability.empirical:.3f}")
    output.table(
        "Groups",
        ["Group", "Persons", "Mean", "SE", "SD", "SE"],
        [(g.group, round(g.persons), g.mean, g.se_mean, g.sd, g.se_sd) for g in calibration.groups],
    )
    _show_items(calibration)
    _show_statistics(calibration)
    _show_dif(calibration)
    output.table(
        "Set aside", ["Item", "Reason"], [(each.item, each.reason) for each in calibration.set_aside]
    )
    for remark in filter(None, [calibration.error_note, *(p.message for p in calibration.problems)]):
        output.line(f"\n{remark}")


def _show_items(calibration: Calibration) -> None:
    steps = max(len(item.b) for item in calibration.items)
    has_c, fixed = any(item.c for item in calibration.items), set(calibration.fixed)
    names = ["a", *(["b"] if steps == 1 else [f"b{k + 1}" for k in range(steps)]), *["c"] * has_c]
    rows = []
    for item in calibration.items:
        thresholds = zip_longest(item.b, item.se_b or ())
        pairs: list[tuple[object, object]] = [
            (item.a, item.se_a),
            *thresholds,
            *[("", "")] * (steps - len(item.b)),
        ]
        pairs += [(item.c, item.se_c) if item.c else ("", "")] * has_c
        model = f"{item.model} (fixed)" if item.item in fixed else item.model
        codes = f"{item.first_code}-{item.first_code + max(len(item.categories) - 1, len(item.b))}"
        rows.append((item.item, model, codes, *(value for pair in pairs for value in pair)))
    output.table(
        "Items (D = 1)", ["Item", "Model", "Codes", *(each for name in names for each in (name, "SE"))], rows
    )


def _show_statistics(calibration: Calibration) -> None:
    output.table(
        "Item statistics",
        ["Item", "Answered", "Mean", "Item-rest r", "RMSD", "S-X2 p", "Misfit"],
        [
            (s.item, s.answered, s.mean, s.item_rest_correlation, s.rmsd, s.s_x2 and s.s_x2.p, s.misfit)
            for s in calibration.statistics or ()
        ],
    )


def _show_dif(calibration: Calibration) -> None:
    for comparison in calibration.dif or ():
        flagged = [item for item in comparison.items if item.flagged]
        summary = comparison.reason or f"{len(flagged)} of {len(comparison.items)} items flagged"
        title = f"DIF of '{comparison.group}' against '{comparison.reference}': {summary}"
        if not flagged:
            output.line(f"\n{title}")
        output.table(
            title,
            ["Item", "Harder by", "SE", "p", "Effect size"],
            [
                (i.item, i.difficulty_difference, i.se_difficulty_difference, i.p, i.effect_size)
                for i in flagged
            ],
        )


def show_scores(scores: Scores) -> None:
    prior = f", prior N({scores.prior.mean:z.3f}, {scores.prior.sd:.3f}^2)" if scores.prior else ""
    output.line(f"Scores on '{scores.scale}' by {scores.method.upper()}{prior}")
    output.table(
        "",
        ["Person", "Theta", "SE", "Answered", "No score"],
        [(each.person, each.theta, each.se, each.answered, each.reason or "") for each in scores.scores],
    )


def note_merges(merged: dict[str, dict[int, int]]) -> None:
    for item, codes in merged.items():
        output.note(f"In the sum, item '{item}' counts {', '.join(f'{a} as {b}' for a, b in codes.items())}.")


def show_preview(preview: Preview) -> None:
    if preview.items:
        output.line(
            f"'{preview.filename}' ({preview.format}, {preview.layout}): {preview.persons:,} persons, "
            f"{len(preview.items):,} items, {preview.responses:,} responses"
        )
    roles: dict[str, list[str]] = {}
    for column in preview.columns:
        roles.setdefault(column.role, []).append(column.column)
    output.table("Columns", ["Role", "Names"], [(role, listing(names)) for role, names in roles.items()])
    output.table("Groups", ["Group", "Persons"], [(each.group, each.persons) for each in preview.groups])
    output.line()
    for text in [*preview.notes, *map(describe, preview.problems)]:
        output.line(with_flags(text, ResponseOptions, arguments.RESPONSES))
    output.line(f"Problems: {preview.problem_count:,}")
