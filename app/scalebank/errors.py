"""The ways in which Scalebank says no. Every interface shows the same code and message."""

from collections import Counter
from collections.abc import Iterable


class CodedError(Exception):
    """`code` is stable: programs may branch on it.

    If `message` names a person, `redacted_message` is the same without the identifier. Store only that one.
    """

    def __init__(self, code: str, message: str, *, redacted_message: str | None = None) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.redacted_message = redacted_message or message

    def __str__(self) -> str:
        return self.message


class Refusal(CodedError, ValueError):
    """Input that cannot be used. The message names the item, row or scale, and what to do next."""

    status = 422


class Unauthenticated(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    """A request that is well formed, but at odds with what is stored."""

    status = 409


class TooLarge(Refusal):
    """Input past one of the limits in `scalebank.limits`."""

    status = 413


class Busy(Refusal):
    """A request that may succeed later, unchanged."""

    status = 429


class RequestInterruptedError(Refusal):
    """The process of a request was killed, before or after its commit."""

    status = 503


class DiskFullError(Refusal):
    """The server cannot write to the database's disk or to its temporary directory."""

    status = 507


def listing(names: Iterable[object], most: int = 8) -> str:
    """Names for a message: `'a', 'b' and 3 more`."""
    quoted = [f"'{name}'" for name in names]
    shown = ", ".join(quoted[:most])
    return shown if len(quoted) <= most else f"{shown} and {len(quoted) - most} more"


def repeated(names: Iterable[str]) -> list[str]:
    """The names that occur more than once."""
    return [name for name, count in Counter(names).items() if count > 1]
