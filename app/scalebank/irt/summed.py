"""The distribution of a form's summed score at each theta (Lord and Wingersky, 1984).

A summed score is the sum of the response codes, as a user would add them up: five ratings coded 1-5 give
5 to 25. Codes that were merged into one category count as the lowest of them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from scalebank import limits
from scalebank.errors import Refusal
from scalebank.irt.arrays import Floats
from scalebank.irt.items import Item


def category_codes(item: Item) -> list[int]:
    """The lowest response code of each of the model's categories."""
    return [item.first_code + item.categories.index(k) for k in range(len(item.b) + 1)]


def merged_codes(items: Sequence[Item]) -> dict[str, dict[int, int]]:
    """The codes that count as another code in a summed score, by item."""
    merged: dict[str, dict[int, int]] = {}
    for item in items:
        counted = category_codes(item)
        for code, category in enumerate(item.categories, item.first_code):
            if category is not None and counted[category] != code:
                merged.setdefault(item.item, {})[code] = counted[category]
    return merged


@dataclass(frozen=True)
class Sum:
    """How a form's categories add up. The lowest score is `lowest`, and category k adds `points[i][k]`."""

    points: Sequence[Sequence[int]]
    lowest: int = 0

    @classmethod
    def of(cls, items: Sequence[Item]) -> Sum:
        if not items:
            raise Refusal("no_items", "A summed score needs at least one item.")
        codes = [category_codes(item) for item in items]
        form = cls([[code - row[0] for code in row] for row in codes], sum(row[0] for row in codes))
        limits.check(len(form.scores) - 1, limits.SCORE_POINTS, "score points")
        return form

    @property
    def scores(self) -> range:
        return range(self.lowest, self.lowest + sum(row[-1] for row in self.points) + 1)

    def distribution(self, probabilities: Floats) -> Floats:
        """P(score | theta) from the categories' probabilities: (I, K, Q) -> (scores, Q)."""
        return self._add(np.ones((1, probabilities.shape[2])), probabilities, range(len(self.points)))

    def without_each(self, probabilities: Floats) -> Iterator[Floats]:
        """For each item in turn, the distribution of the other items' points: (their range, Q).

        Halving the list takes I log I steps of the recursion in all, and never subtracts.
        """

        def split(others: Floats, members: range) -> Iterator[Floats]:
            if len(members) == 1:
                yield others
                return
            first, second = members[: len(members) // 2], members[len(members) // 2 :]
            yield from split(self._add(others, probabilities, second), first)
            yield from split(self._add(others, probabilities, first), second)

        return split(np.ones((1, probabilities.shape[2])), range(len(self.points)))

    def _add(self, before: Floats, probabilities: Floats, members: range) -> Floats:
        for i in members:
            after = np.zeros((len(before) + self.points[i][-1], before.shape[1]))
            for k, points in enumerate(self.points[i]):
                after[points : points + len(before)] += before * probabilities[i, k]
            before = after
        return before
