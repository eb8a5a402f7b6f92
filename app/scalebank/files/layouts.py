"""The columns in which programs put item parameters, and what each means.

Every layout ends as slopes and difficulties on the logistic metric. An intercept d is defined by
logit = a theta + d, and is cumulative for partial credit items.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from scalebank import irt
from scalebank.contract.files import ParameterOptions
from scalebank.errors import Refusal, listing
from scalebank.files.rows import MODEL_WORDS, Row
from scalebank.files.table import NO_VALUE, Table, number
from scalebank.irt import Model

_SLOPE = ("a", "a1", "slope", "discrimination", "alphaj")
_DIFFICULTY = ("b", "difficulty")
_THRESHOLDS = "(?:b|cb|threshold|step)#"
_ANY_DIFFICULTY = "|".join([*_DIFFICULTY, _THRESHOLDS.replace("#", "[0-9]+")])
_GUESSING = ("c", "g", "guessing", "guess")
_OUR_HEADER = ("item", "model", "ncat", "b1")  # with a and c, unless no item has them
_ROUNDING = 1e-3


@dataclass(frozen=True)
class Entry:
    """An item as a file gives it. `model` and `D` are None where it does not say."""

    a: float
    b: Sequence[float]
    c: float = 0.0
    model: Model | None = None
    D: float | None = 1.0
    usual_D: float | None = None  # the layout's own convention, which an option may overrule


Layout = Callable[[Row], Entry]


def layout_of(table: Table, model: Model | None, filename: str) -> Layout:
    def has(pattern: str) -> bool:
        return any(re.fullmatch(pattern, word) for word in table.words)

    difficulties = has(_ANY_DIFFICULTY)
    if has("par1") and has("model"):
        return _testdesign
    if has("axsicat1"):
        return _tam_item
    if has("alpha") and has("beta"):
        # Without TAM's row names or its steps, these two words could be anyone's.
        return _tam_item_irt if has("taucat1|") else lambda row: replace(_tam_item_irt(row), D=None)
    if has("alphaj") and has("(beta|delta)j1"):
        return _catr_polytomous
    if has("a1") and has("d[0-9]*") and not difficulties:
        return _mirt_intercepts
    if difficulties:
        _check_none_overlooked(table, model, filename)
        # mirt's table has g and u, or thresholds beside unnamed row names.
        logistic = all(map(has, _OUR_HEADER)) or (has("g") and has("u")) or (has("") and has("b1"))
        return lambda row: _difficulties(row, 1.0 if logistic else None)
    if has("d[0-9]*|c[0-9]+|intercept[0-9]*"):
        raise Refusal(
            "intercepts_unclear",
            f"'{filename}' has no difficulties (b, or b1, b2, ...), but seems to have intercepts. If the "
            "logit is a * theta + d, head the columns as mirt does: a1, and d or d1, d2, ...",
        )
    raise Refusal(
        "unknown_layout",
        f"'{filename}' has the columns {listing(table.header)}, which are not those of item parameters. "
        "Use item,model,ncat,a,c,b1,b2,... or a file from mirt, TAM, flexMIRT or PARSCALE.",
    )


def _check_none_overlooked(table: Table, model: Model | None, filename: str) -> None:
    """Slopes under a name that is not known would be read as 1, and asymptotes as 0."""
    others = [word for word in table.words if not re.fullmatch(_ANY_DIFFICULTY, word)]
    is_rasch = model in (Model.RASCH, Model.ONE_PL, Model.PCM) if model else len(others) == 1
    if model is Model.ONE_PL and any(re.search("^a(est|hat|par)|irta|slope|discr|alpha", w) for w in others):
        is_rasch = False
    if table.find(*_SLOPE, *MODEL_WORDS) is None and not is_rasch:
        message = f"'{filename}' has no column 'a'. Head the slopes so, or give `model` rasch or pcm."
        raise Refusal("model_needed", message)
    if table.find(*_GUESSING) is not None:
        return
    unstated = model is None and table.find(*MODEL_WORDS) is None and table.find(*_DIFFICULTY) is not None
    alike = [
        table.header[column]
        for column, word in enumerate(table.words)
        if re.search("guess|gussng|asymp|^cpar|^c1$", word)
        or (unstated and word in others and word not in _SLOPE and _could_be_asymptotes(table, column))
    ]
    if alike:
        message = f"'{filename}' has {listing(alike)}. Head the lower asymptote 'c', or remove the column."
        raise Refusal("unknown_column", message)


def _could_be_asymptotes(table: Table, column: int) -> bool:
    if re.search("^se|se$|err|^sd|sd$|^population|^prior", table.words[column]):
        return False
    values = [
        number(text, table.decimal_comma) for text in table.text(column) if text.casefold() not in NO_VALUE
    ]
    return any(values) and all(value is not None and 0 <= value <= 0.5 for value in values)


def from_intercepts(row: Row, a: float, intercepts: Sequence[float], cumulative: bool = False) -> list[float]:
    if a == 0:
        raise row.fault("has a slope of 0, so it has no difficulty. Remove it")
    steps = [high - low for low, high in pairwise(intercepts)] if cumulative else intercepts
    return [-step / a for step in steps]


def _check_plain(row: Row) -> None:
    if any(row.series("a#")[1:]) or any(row.series("bcat1dim#")[1:]):
        raise row.fault("has slopes on several dimensions, and one is expected here")
    if row.number("u") not in (None, 1):
        raise row.fault("has an upper asymptote below 1. The four-parameter model is not supported")


def _binary(row: Row, a: float, b: float) -> Entry:
    c = row.number(*_GUESSING) or 0.0
    return Entry(a, [b], c, Model.THREE_PL if c else None)


def _difficulties(row: Row, usual_D: float | None) -> Entry:
    _check_plain(row)
    model, single, several = row.model(), row.number(*_DIFFICULTY), row.series(_THRESHOLDS)
    if (single is None) == (not several) or row.series("(?:d|tau|taucat)#"):
        raise row.fault(
            "needs either b, or b1, b2, ... holding each threshold in full, and no other locations"
        )
    # Beside difficulties, a column d is catR's upper asymptote, or the scaling constant.
    D = row.number("d", "scalingconstant")
    if D is not None and D != 1 and not 1.59 <= D <= 1.82:
        raise row.fault(
            f"has {D:g} in column d, which is neither a scaling constant nor an upper asymptote of 1"
        )
    is_rasch = model.fixed_slope if model else row.cells.keys().isdisjoint(_SLOPE)
    a = 1.0 if is_rasch and row.number(*_SLOPE) is None else row.needed(*_SLOPE)
    c = row.needed(*_GUESSING) if model is Model.THREE_PL else row.number(*_GUESSING) or 0.0
    model = Model.THREE_PL if c and not model else model
    return Entry(a, several or [single or 0.0], c, model, D, usual_D)


def _mirt_intercepts(row: Row) -> Entry:
    _check_plain(row)
    a = row.needed("a1")
    if row.number("d0") is not None:
        intercepts, scores = row.series("d#", first=0), row.series("ak#", first=0)
        if scores and scores != list(range(len(intercepts))):
            raise row.fault("has category scores other than 0, 1, 2, ... The nominal model is not supported")
        return Entry(a, from_intercepts(row, a, intercepts, cumulative=True), model=Model.GPCM)
    if intercepts := row.series("d#"):
        if row.number("c") is not None or row.model() in (Model.GPCM, Model.PCM):
            raise row.fault(
                "is no graded item. Partial credit intercepts need the column d0, as mirt writes them"
            )
        return Entry(a, from_intercepts(row, a, intercepts), model=Model.GRM)
    return _binary(row, a, from_intercepts(row, a, [row.needed("d")])[0])


def _partial_credit(row: Row, a: float, steps: Sequence[float]) -> Entry:
    return Entry(a, steps, model=Model.GPCM) if len(steps) > 1 else _binary(row, a, steps[0])


def _tam_item(row: Row) -> Entry:
    _check_plain(row)
    a, sums = row.needed("bcat1dim1"), [row.needed("axsicat1"), *row.series("axsicat#")[1:]]
    loadings = row.series("bcat#dim1")[: len(sums)]
    if any(abs(loading - k * a) > k * _ROUNDING for k, loading in enumerate(loadings, 1)):
        raise row.fault("has a slope of its own for each category. The nominal model is not supported")
    return _partial_credit(row, a, from_intercepts(row, a, [0.0, *(-each for each in sums)], cumulative=True))


def _tam_item_irt(row: Row) -> Entry:
    location = row.needed("beta")
    return _partial_credit(row, row.needed("alpha"), [location + tau for tau in row.series("taucat#") or [0]])


def _catr_polytomous(row: Row) -> Entry:
    thresholds = row.series("betaj#")
    model = Model.GRM if thresholds else Model.GPCM
    return Entry(row.needed("alphaj"), thresholds or row.series("deltaj#"), model=model)


def _testdesign(row: Row) -> Entry:
    model, values = row.model(), [row.needed("par1"), *row.series("par#")[1:]]
    if model in (Model.ONE_PL, Model.PCM):
        return Entry(1.0, values, model=model)
    if model is Model.THREE_PL and len(values) == 3:
        return Entry(values[0], values[1:2], values[2], model)
    if model in (None, Model.THREE_PL, Model.RASCH):
        raise row.fault("needs one of the models 1PL, 2PL, 3PL, PC, GPC and GR, with all its parameters")
    return Entry(values[0], values[1:], model=model)


def item_of(row: Row, entry: Entry, options: ParameterOptions) -> tuple[irt.Item, float]:
    """The item on the logistic metric, and the D by which its slope was multiplied."""
    D = _scaling(entry, options)
    categories, ncat = row.categories(), row.ncat()
    if ncat not in (None, len(categories) or len(entry.b) + 1):
        raise row.fault(f"has ncat = {ncat} but {len(entry.b)} values of b. It needs one fewer than ncat")
    first_code = row.first_code()
    first_code = (options.first_code or 0) if first_code is None else first_code
    model = _model(row, entry, options.model)
    return irt.Item(row.item, model, D * entry.a, tuple(entry.b), entry.c, first_code, categories), D


def _scaling(entry: Entry, options: ParameterOptions) -> float:
    if (D := entry.D or options.D or entry.usual_D) is None:
        raise Refusal(
            "scaling_needed",
            "The file does not say which metric its slopes are on. Give the option `D`: "
            "1 for the logistic metric, or 1.7 if the model was written with that constant.",
        )
    if options.D is not None and abs(options.D - D) > 0.01:
        raise Refusal("scaling_needed", f"Its slopes are on the metric D = {D:g}. Leave the option `D` out.")
    return D


def _model(row: Row, entry: Entry, asked: Model | None) -> Model:
    if entry.model is not None:
        return Model.PCM if (entry.model, asked) == (Model.GPCM, Model.PCM) else entry.model
    if len(entry.b) == 1 and row.number("b1") is None:
        return asked if asked and not asked.polytomous else Model.TWO_PL
    if len(entry.b) == 1:
        return asked or Model.TWO_PL
    if asked is None or not asked.polytomous:
        raise Refusal(
            "model_needed",
            f"The file does not say whether the values of '{row.item}' are graded thresholds or partial "
            "credit steps. Give the option `model` (grm, gpcm or pcm), or add a column 'model'.",
        )
    return asked


def with_unit_slopes(items: Sequence[irt.Item]) -> list[irt.Item]:
    """Programs write Rasch items as items of a wider model whose slopes are all exactly 1."""
    narrower = {Model.TWO_PL: Model.RASCH, Model.GPCM: Model.PCM}
    if all(item.a == 1 and item.model in narrower for item in items):
        return [replace(item, model=narrower[item.model]) for item in items]
    return list(items)
