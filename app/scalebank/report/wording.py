"""Numbers and codes as a reader sees them. Each function is a filter in the templates."""

import json
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from scalebank.contract.parameters import Item
from scalebank.irt.transformation import format_constant

UNKNOWN = "\N{EN DASH}"
_MINUS = "\N{MINUS SIGN}"
_WORDS = {
    "haebara": "Haebara",
    "stocking_lord": "Stocking\N{EN DASH}Lord",
    "information_weighted_haebara": "Information-weighted Haebara",
    "robust_haebara": "Robust Haebara",
    "mean_mean": "Mean/mean",
    "mean_sigma": "Mean/sigma",
    "mean_geometric_mean": "Mean/geometric mean",
    "gauss_hermite": "Gauss\N{EN DASH}Hermite",
    "wald": "Wald test and size",
    "robust_z": "Robust z",
    "cross_check": "Cross-check",
    "reanchoring": "Re-anchoring",
    "without_flagged": "Without flagged anchors",
    "rasch": "Rasch",
    **{code: code.upper() for code in ("1pl", "2pl", "3pl", "grm", "gpcm", "pcm", "csv", "json", "dif")},
    "xlsx": "Excel",
    "mirt": "mirt",
    "mirtcat": "mirtCAT",
    "catr": "catR",
    "testdesign": "TestDesign",
}


def number(value: float | None, places: int = 3) -> str:
    return UNKNOWN if value is None else f"{value:z,.{places}f}".replace("-", _MINUS)


def signed(value: float | None, places: int = 3) -> str:
    shown = number(value, places)
    return f"+{shown}" if value is not None and round(value, places) > 0 else shown


def whole(value: float | None) -> str:
    return number(value, 0)


def plain(value: float | None) -> str:
    """A number that a person chose, with the digits that they gave it."""
    return UNKNOWN if value is None else f"{value:z.12g}".replace("-", _MINUS)


def format_exact(value: float | None) -> str:
    """Return a constant of an equation, or a score, with the digits that reproduce results."""
    return UNKNOWN if value is None else format_constant(value).replace("-", _MINUS)


def percent(share: float | None, places: int = 0) -> str:
    return UNKNOWN if share is None else f"{number(100 * share, places)}%"


def p_value(p: float | None) -> str:
    return "<0.001" if p is not None and p < 0.001 else number(p)


def counted(amount: int, one: str, many: str | None = None) -> str:
    return f"{amount:,} {one if amount == 1 else many or one + 's'}"


def words(code: object) -> str:
    text = str(code).replace("_", " ")
    return _WORDS.get(str(code), text[:1].upper() + text[1:])


def some(names: Iterable[object], most: int = 12) -> str:
    listed = [str(name) for name in names]
    rest = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + rest or UNKNOWN


def day(moment: datetime | str) -> str:
    return when(moment)[:10]


def when(moment: datetime | str) -> str:
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def difficulty(item: Item) -> float:
    """The mean of its thresholds."""
    return sum(item.b) / len(item.b)


def as_json(content: object, most: int | None = None) -> str:
    text = json.dumps(content, ensure_ascii=False, default=str)
    return text if most is None or len(text) <= most else f"{text[:most]}\N{HORIZONTAL ELLIPSIS}"


def settings(request: Mapping[str, Any]) -> str:
    """A stored request as JSON, less what says nothing: blanks, and designs that repeat the default model."""
    designs = [
        {name: value for name, value in each.items() if value is not None}
        for each in request.get("designs", ())
    ]
    telling = [each for each in designs if each != {"item": each["item"], "model": request["model"]}]
    return as_json(
        {name: value for name, value in {**request, "designs": telling}.items() if value not in (None, [])}
    )


FILTERS = (
    settings,
    number,
    signed,
    whole,
    plain,
    format_exact,
    percent,
    p_value,
    counted,
    words,
    some,
    day,
    when,
    difficulty,
    as_json,
)
