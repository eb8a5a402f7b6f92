"""Which persons a bootstrap replicate draws."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scalebank.irt.arrays import Floats, Indices
from scalebank.irt.responses import Responses

_SORTED = 0.9  # the correlation of scores with their place in a file; sorted normal scores give 0.98


@dataclass(frozen=True, eq=False)
class Resampler:
    """Draws persons with replacement, within groups, and keeps the size of every group.

    A person is one identifier, and is drawn with all their rows on every side.
    """

    persons: list[Indices]  # for each side, the person of each row
    first: Indices  # persons are numbered by stratum; this is the first of each one's stratum
    size: Indices

    @staticmethod
    def of(sides: Sequence[Responses], same_persons: bool) -> Resampler:
        """Without identifiers, rows match only if the sides are known to hold the `same_persons`. Two files
        that are each sorted by score would otherwise be drawn alike, and their errors would cancel."""
        one_size = len({len(side) for side in sides}) == 1
        row_numbers = (
            not same_persons
            and all(map(_numbers_its_rows, sides))
            and (not one_size or all(map(_sorted_by_score, sides)))
        )
        named = [side.persons is not None and not row_numbers for side in sides]
        tags = ["" if own or (same_persons and one_size) else f"\n{n} " for n, own in enumerate(named)]
        names = [
            np.array([tag + side.person(row) for row in range(len(side))], dtype=np.dtypes.StringDType())
            for tag, side in zip(tags, sides, strict=True)
        ]
        everyone, numbers = np.unique(np.concatenate(names), return_inverse=True)
        persons = np.split(numbers, np.cumsum([len(side) for side in sides])[:-1])
        stratum = np.zeros(len(everyone), np.intp)
        for side, rows in zip(sides, persons, strict=True):
            membership = np.zeros(len(everyone), np.intp)
            membership[rows] = (
                1 if side.groups is None else 1 + np.unique(side.groups, return_inverse=True)[1]
            )
            stratum = stratum * (membership.max() + 1) + membership
        order = np.argsort(stratum, kind="stable")
        _, first, size = np.unique(stratum[order], return_index=True, return_counts=True)
        renumbered = np.argsort(order)
        return Resampler(
            [renumbered[rows] for rows in persons], np.repeat(first, size), np.repeat(size, size)
        )

    @property
    def overlap(self) -> bool:
        return len(self.first) < sum(len(np.unique(rows)) for rows in self.persons)

    def draw(self, rng: np.random.Generator) -> list[Floats]:
        """For each side, how often each row is drawn."""
        drawn = self.first + (rng.random(len(self.size)) * self.size).astype(np.intp)
        counts = np.bincount(drawn, minlength=len(drawn)).astype(float)
        return [counts[rows] for rows in self.persons]


def _numbers_its_rows(side: Responses) -> bool:
    return all(side.person(row) == str(row + 1) for row in range(len(side)))


def _sorted_by_score(side: Responses) -> bool:
    scores = []
    for part in side.cells.parts():
        rows, _, codes = part.triples()
        scores.append(np.bincount(rows, codes, len(part)))
    sums = np.concatenate(scores)
    return bool(np.ptp(sums) and abs(np.corrcoef(sums, np.arange(len(sums)))[0, 1]) > _SORTED)


def frequency_draw(frequencies: Floats, rng: np.random.Generator) -> Floats:
    """A factor for each row's weight, where a row stands for that many persons."""
    counts = rng.multinomial(round(frequencies.sum()), frequencies / frequencies.sum())
    factors: Floats = counts / np.where(frequencies > 0, frequencies, 1)
    return factors
