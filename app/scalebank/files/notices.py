"""What an exported file says about its parameters' standing in the bank that they came from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from scalebank.errors import listing
from scalebank.files.rows import Row
from scalebank.files.writing import Cell


@dataclass(frozen=True)
class Notices:
    """None of these changes a parameter. An item that must not be scored is set aside instead."""

    withdrawn_links: frozenset[str] = frozenset()
    retired_items: frozenset[str] = frozenset()
    scored_compromised_items: frozenset[str] = frozenset()

    @classmethod
    def from_rows(cls, rows: Sequence[Row]) -> Notices:
        """Read the columns that `build_cells` writes."""
        return cls(
            frozenset(key for row in rows for key in (row.text("withdrawnlinks") or "").split()),
            frozenset(row.item for row in rows if row.text("status") == "retired"),
            frozenset(row.item for row in rows if row.text("scoredcompromised") == "yes"),
        )

    @classmethod
    def from_statuses(cls, statuses: Mapping[str, str]) -> Notices:
        """Return the notices of a file that has parameters for every item in `statuses`."""
        return cls(
            retired_items=frozenset(name for name, status in statuses.items() if status == "retired"),
            scored_compromised_items=frozenset(
                n for n, status in statuses.items() if status == "compromised"
            ),
        )

    def build_cells(self, item: str) -> dict[str, Cell]:
        """Return the cells for the row of `item`. A table has only the columns that some row fills."""
        cells = {
            "withdrawn_links": " ".join(sorted(self.withdrawn_links)),
            "status": "retired" if item in self.retired_items else None,
            "scored_compromised": "yes" if item in self.scored_compromised_items else None,
        }
        return {column: value for column, value in cells.items() if value}

    def merge(self, other: Notices) -> Notices:
        """Return the notices of a result that depends on both files."""
        return Notices(
            self.withdrawn_links | other.withdrawn_links,
            self.retired_items | other.retired_items,
            self.scored_compromised_items | other.scored_compromised_items,
        )

    def find_ineligible_items(self) -> dict[str, str]:
        """Return the reason why each item may not be an anchor."""
        reasons = dict.fromkeys(sorted(self.retired_items), "Its status is retired.")
        return reasons | dict.fromkeys(sorted(self.scored_compromised_items), "Its status is compromised.")

    def format_messages(self, filename: str) -> Iterator[str]:
        if self.withdrawn_links:
            links = listing(sorted(self.withdrawn_links))
            yield f"'{filename}' rests on links that were later withdrawn: {links}."
        if self.scored_compromised_items:
            items = listing(sorted(self.scored_compromised_items))
            yield f"'{filename}' has parameters for items that are compromised: {items}."


NO_NOTICES = Notices()
