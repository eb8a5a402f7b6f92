"""What a column's name says about it, in a file or in a data frame."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Literal

from scalebank.errors import Refusal
from scalebank.irt.responses import Responses

Purpose = Literal["person", "group", "weight", "item", "response"]

_PEOPLE = "person student examinee respondent subject candidate participant patient pupil testtaker user case"
_PERSON = (
    "person",
    "id",
    *(who + suffix for who in _PEOPLE.split() for suffix in ("id", "no", "nr", "number", "code")),
    *(f"id{who}" for who in _PEOPLE.split()),
    *["pid", "sid", "uid", "uuid", "idstud", "cntstuid", "responseid", "recordid"],
    *_PEOPLE.split(),
)
ROW_NAMES = ("", "Unnamed: 0", "...1")  # as R, pandas and readr head them
USUAL: dict[Purpose, tuple[str, ...]] = {
    "person": _PERSON,
    "group": ("group", "groupid"),
    "weight": ("weight", "weights", "wt", "wgt", "samplingweight", "sampleweight", "caseweight"),
    "item": ("item", "itemid", "itemname", "question", "questionid"),
    "response": ("resp", "response", "score", "itemscore", "answer", "value"),
}
_NEVER_ITEMS = re.compile(
    r"(form|booklet|testform)(id|no)?|(first|last|full|sur)?name|email|timestamp|"
    r"notes?|remarks?|comments?|(start|end|test)?date"
)
_COVARIATES = re.compile(
    r"(age|sex|gender|female|male|race|ethnicity|country|cnt|region|state|language|lang|school|class|grade|"
    r"site|cent(er|re)|cohort|wave|year|occasion|time|session|version|treat|treatment|condition|arm|grp|"
    r"cluster|stratum|education|ses|ell|iep|rater|duration|rt|theta|ability|index|row|freq|frequency|count|"
    r"total|sum|score|raw|mean|percent)(id|group|score|total)?"
)
_WEIGHT_OR_ID = re.compile(r"(^|[\W_])(id|weight|wt|wgt|group)$|^(weight|wt|wgt|group)[\W_]?[a-z]*$|^w_f")
_ITEM_WORD = re.compile(r"essay|^(item|question(?!naire)|task|problem|prompt|writing)", re.IGNORECASE)
_FEWEST_NUMBERED = 3
_FEWEST_ANSWERS = 20  # among which a 0 is to be expected
_UNNAMED = "unnamed_column_"


def word(name: str) -> str:
    """A header without its case, spaces and punctuation: `Person ID` and `person_id` are one word."""
    return "".join(letter for letter in name.casefold() if letter.isalnum())


def is_never_an_item(name: str) -> bool:
    return bool(_NEVER_ITEMS.fullmatch(word(name))) or name.casefold().startswith("cov_")


def is_doubtful(name: str) -> bool:
    """Whether the name is more likely that of a covariate, an identifier or a weight than of an item."""
    plain = word(name)
    return bool(_COVARIATES.fullmatch(plain) or plain in _PERSON or _WEIGHT_OR_ID.search(name.casefold()))


def odd_columns(responses: Responses, declared: Collection[str]) -> Iterator[tuple[str, str]]:
    """The columns read as items that stand out from the others as a covariate would, and how.

    A covariate may follow theta as closely as an item does, so only its name and codes can tell.
    """
    stems = {name: re.split(r"[\d\W_]", name.casefold())[0] for name in responses.items}
    sharing = Counter(stems.values())
    numbered = {name for name in stems if re.search(r"\d", name)}
    undeclared = (name for name in stems if name not in declared and not _ITEM_WORD.search(name))
    suspects = {name for name in undeclared if name not in numbered or sharing[stems[name]] == 1}
    if not suspects:
        return
    tallies = dict(zip(responses.items, responses.tallies(), strict=True))
    mostly_numbered = len(numbered) >= max(_FEWEST_NUMBERED, 0.7 * len(stems))
    tops = [max(tally) for tally in tallies.values() if 0 in tally]
    mostly_from_0, usual_tops = len(tops) >= 0.75 * len(stems), set(tops)
    for name, tally in tallies.items():
        if name not in suspects or len(tally) < 2:
            continue
        if mostly_numbered and name not in numbered:
            yield name, "Most items have a number in their name, and this has none."
        elif (
            mostly_from_0
            and 0 not in tally
            and sum(tally.values()) >= _FEWEST_ANSWERS
            and max(tally) not in usual_tops
        ):
            yield name, "It has neither the items' code 0 nor their highest."


def invented_names(count: int) -> list[str]:
    """For columns that have none. They show what they are, even after a trip through a file."""
    return [f"{_UNNAMED}{position + 1}" for position in range(count)]


def check_named(names: Iterable[str]) -> None:
    """Refuse to match invented names, which would match items by their position."""
    if _UNNAMED in "".join(names):
        raise Refusal(
            "unnamed_items",
            "The columns of the responses have no names, and items are never matched by position. "
            "Name them with `items`, here and when you calibrate.",
        )
