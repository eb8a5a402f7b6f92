"""Printing how far a change moves scores, and asking whether to make it."""

import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from scalebank.cli import output
from scalebank.contract.score_impact import ScoreChange, ScoreImpact, ScorePair
from scalebank.errors import Refusal, listing
from scalebank.irt.transformation import format_constant

DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Show how far scores would move, and change nothing.")
]
SkipPrompt = Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation on a terminal.")]

_HEADER = ("Score", "Persons changed", "Levels changed", "Mean change", "Median person", "Largest change")


def print_score_impact(impact: ScoreImpact) -> None:
    output.line()
    if impact.unavailable_reason or not impact.moves_scores:
        output.line(impact.unavailable_reason or "No score changes.")
        return
    output.line(f"Scores change. These are the EAP scores of {impact.person_count:,} simulated persons.")
    for form in impact.forms:
        name = f"Form '{form.form}'" if form.form else "A sample of the released items"
        output.line(f"\n{name} ({form.item_count:,} items)")
        for label, names in (("No longer scored", form.removed_items), ("Scored again", form.resumed_items)):
            if names:
                output.line(f"{label}: {listing(names)}")
        output.table("", _HEADER, map(_build_row, form.changes))
    if impact.omitted_form_count:
        output.line(f"\nOlder forms that are also affected: {impact.omitted_form_count:,}")
    output.line()


def confirm_score_impact(impact: ScoreImpact, *, skip_prompt: bool) -> None:
    """Print `impact` on standard error. If scores move and the input is a terminal, ask for confirmation.

    Raises:
        Refusal: The user declined.
    """
    with redirect_stdout(sys.stderr):
        print_score_impact(impact)
        must_ask = impact.moves_scores and not skip_prompt and sys.stdin.isatty()
        if must_ask and not typer.confirm("Make this change?"):
            raise Refusal("not_confirmed", "The change was not confirmed, so nothing was stored.")


def _build_row(change: ScoreChange) -> tuple[object, ...]:
    scales = " -> ".join(dict.fromkeys((change.scale_before, change.scale_after)))
    labels = {"reported": scales, "theta": f"theta on {scales}", "converted_theta": f"theta back on {scales}"}
    level_proportion = change.level_changed_proportion
    return (
        labels[change.kind],
        f"{change.changed_proportion:.1%}",
        None if level_proportion is None else f"{level_proportion:.1%}",
        change.mean_change,
        _format_pair(change, change.median),
        _format_pair(change, change.largest),
    )


def _format_pair(change: ScoreChange, pair: ScorePair) -> str:
    format_score = format_constant if change.kind == "reported" else output.cell
    scores = ((pair.before, pair.level_before), (pair.after, pair.level_after))
    return " -> ".join(format_score(score) + (f" ({level})" if level else "") for score, level in scores)
