"""Which response codes are an item's categories, from what was declared and what the data hold."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from scalebank import limits
from scalebank.errors import Refusal, listing
from scalebank.irt.items import Design
from scalebank.irt.responses import Responses

_USUAL_MISSING = range(7, 10)  # surveys' codes for refused, don't know and no answer
_ITEMS_THAT_MAKE_A_SCALE = 3


@dataclass(frozen=True, slots=True)
class Coding:
    """`counts[k]` persons gave the code `first_code + k`. A count of 0 keeps its place."""

    item: str
    first_code: int
    counts: tuple[int, ...]

    @property
    def ncat(self) -> int:
        return len(self.counts)


def resolve_coding(responses: Responses, designs: Iterable[Design] = ()) -> tuple[Coding, ...]:
    """The coding of each of `responses.items`. Designs of other items are ignored.

    What a design declares wins. Otherwise codes start at 0 or 1, as the dataset's like items suggest, and
    end at the item's highest. A code that looks like a mark for a missing answer is refused.
    """
    codings = []
    for column, (coding, strays) in enumerate(_read(responses, designs)):
        for code, advice in strays.items():
            row = responses.first_row(column, code)
            person = "" if responses.persons is None else f" (person '{responses.persons[row]}')"
            location = f"Item '{coding.item}' has {code} in row {row + 1}"
            raise Refusal(
                "undeclared_code", f"{location}{person}, {advice}", redacted_message=f"{location}, {advice}"
            )
        codings.append(coding)
    return tuple(codings)


def stray_codes(responses: Responses, designs: Iterable[Design] = ()) -> Iterator[tuple[int, int, str]]:
    """Every code that `resolve_coding` would refuse: its column, the code, and a clause that says why."""
    for column, (_, strays) in enumerate(_read(responses, designs)):
        yield from ((column, code, advice) for code, advice in strays.items())


def lacking_zero(responses: Responses, ratings: Mapping[str, int]) -> list[str]:
    """Of these items, given with their ncat, those whose answers do not show that the codes start at 0.

    Ratings from 1 pass for categories from 0 if nobody chose the highest, so each ncat needs a 0.
    """
    tallies = zip(responses.items, responses.tallies(), strict=True)
    used = {name: tally for name, tally in tallies if name in ratings and tally}
    from_zero = {ratings[name] for name, tally in used.items() if 0 in tally}
    return [name for name in used if ratings[name] not in from_zero]


def check_coded_alike(datasets: Iterable[Responses], designs: Sequence[Design]) -> None:
    """Ratings from 0 in one dataset and from 1 in another would pass for a difference between groups."""
    first: dict[str, set[int]] = {}
    for dataset in datasets:
        for coding in resolve_coding(dataset, designs):
            if np.count_nonzero(coding.counts) > 1:
                first.setdefault(coding.item, set()).add(coding.first_code)
    if unlike := [item for item, codes in first.items() if len(codes) > 1]:
        raise Refusal(
            "first_code_needed",
            f"The codes of {listing(unlike)} start at 0 in one file and at 1 in another. Code them alike or, "
            "if they are, declare the items' first_code.",
        )


def _read(responses: Responses, designs: Iterable[Design]) -> Iterator[tuple[Coding, dict[int, str]]]:
    declared, tallies = designs_by_item(designs), responses.tallies()
    context = _Context(tallies)
    for item, tally in zip(responses.items, tallies, strict=True):
        design, used = declared.get(item) or Design(item), list(tally)
        first = _first_code(design, used, context)
        strays = {code: _advice(code, design, first) for code in _strays(design, used, first, context)}
        top = max((code for code in used if code not in strays), default=first)
        ncat = design.levels or max(2, top - first + 1)
        yield Coding(item, first, tuple([tally.get(first + k, 0) for k in range(ncat)])), strays


def designs_by_item(designs: Iterable[Design]) -> dict[str, Design]:
    declared: dict[str, Design] = {}
    for design in designs:
        if declared.setdefault(design.item, design) != design:
            raise Refusal("duplicate_item", f"{listing([design.item])} is declared in two ways. Keep one.")
    return declared


class _Context:
    """What the dataset's items say about the response scales in use."""

    def __init__(self, tallies: Iterable[dict[int, int]]) -> None:
        scales = [tuple(tally) for tally in tallies if tally]
        self.scales = set(scales)
        self.tops_with_zero = np.sort([used[-1] for used in scales if 0 in used])
        self.tops_without = np.sort([used[-1] for used in scales if 0 not in used])

    def first_code(self, top: int) -> int:
        """0 or 1, for an item whose highest code is `top` and on which nobody chose 0.

        It belongs with the narrowest 0-based items that could hold it, unless enough narrower items also
        lack a 0 to be a scale of their own.
        """
        wider = self.tops_with_zero[np.searchsorted(self.tops_with_zero, top) :]
        if not wider.size:
            return 1
        start, stop = np.searchsorted(self.tops_without, [top, int(wider[0])])
        return int(stop - start >= min(_ITEMS_THAT_MAKE_A_SCALE, wider.size + 1))

    def bridges(self, low: int, high: int) -> bool:
        """Whether some item uses every code from `low` to `high`."""
        return any(all(code in used for code in range(low, high + 1)) for used in self.scales)


def _first_code(design: Design, used: Sequence[int], context: _Context) -> int:
    if design.first_code is not None:
        return design.first_code
    if 0 in used:
        return 0
    binary = design.model is not None and not design.model.polytomous
    if used and used[-1] == (design.levels or (2 if binary else None)):
        return 1
    return context.first_code(used[-1] if used else 1)


def _strays(design: Design, used: Sequence[int], first: int, context: _Context) -> Iterator[int]:
    """The codes that cannot be taken for categories."""
    yield from (code for code in used if not 0 <= code - first < (design.levels or limits.CATEGORIES))
    if design.levels or not used:
        return
    if used[0] - first > 1 and design.first_code is None and not context.bridges(first + 1, used[0]):
        yield used[0]
    for position, (below, code) in enumerate(pairwise(used), start=1):
        if code - below == 1 or below < first:
            continue
        like_missing = code in _USUAL_MISSING
        unexplained = (like_missing or code - below > 2) and not context.bridges(below + 1, code)
        if unexplained or (like_missing and used[-1] == _USUAL_MISSING[-1]):
            yield from used[position:]


def _advice(code: int, design: Design, first: int) -> str:
    reason = (
        f"outside its codes {first} to {first + design.levels - 1}"
        if design.levels
        else "which stands apart from the codes of a response scale"
    )
    return (
        f"{reason}. If {code} marks a missing answer, declare it as a missing code. "
        "If it is a category, declare the item's ncat and first_code."
    )
