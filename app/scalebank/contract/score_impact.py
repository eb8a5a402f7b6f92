"""How far a change to a metric or a reporting scale moves scores."""

from typing import Literal

from pydantic import Field

from scalebank.contract.base import Answer

type ScoreKind = Literal["reported", "theta", "converted_theta"]


class ScorePair(Answer):
    """The scores of one simulated person."""

    before: float
    after: float
    level_before: str | None
    level_after: str | None


class ScoreChange(Answer):
    kind: ScoreKind
    """`reported` is a reporting scale's score, and `theta` is theta as it is served. If the metric version
    changes, `converted_theta` is the new theta converted back to the old version."""
    scale_before: str
    scale_after: str
    changed_proportion: float
    """The proportion of the simulated persons whose score changes."""
    level_changed_proportion: float | None
    """The proportion whose level changes. It is null without cut scores."""
    mean_change: float
    median: ScorePair
    """The person with the median score before the change."""
    largest: ScorePair
    """The person whose score changes most."""


class FormImpact(Answer):
    form: str | None
    """Null for a sample of the release's items, which is used if no form has an affected item."""
    item_count: int
    """The number of released items that each simulated person responded to."""
    removed_items: list[str]
    """Those of the items that are not scored after the change."""
    resumed_items: list[str]
    """Those that were marked as compromised, and are scored again after the change."""
    changes: list[ScoreChange]
    """It is empty if no item is scored before the change, or none after it."""


class ScoreImpact(Answer):
    """The same simulated responses, from the reference population, scored by EAP before and after."""

    moves_scores: bool
    person_count: int
    """The number of simulated persons for each form."""
    forms: list[FormImpact] = Field(default_factory=list)
    """The most recent forms that have an affected item, newest first."""
    omitted_form_count: int = 0
    """The number of older forms that have an affected item too."""
    unavailable_reason: str | None = None
    """Why the scores before and after cannot be compared."""
