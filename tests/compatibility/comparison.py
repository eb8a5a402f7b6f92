"""Compare a current JSON document with one that the release produced. New object keys are allowed."""

import math
from dataclasses import dataclass, replace

from tests.compatibility.exchanges import USER_REASON_PREFIX

_PROSE_KEYS = {"message", "detail", "equation", "reason", "outcome"}
# These depend on the time, the version or the order of concurrent jobs, in records that a test creates.
_RUN_DEPENDENT_KEYS = {
    "at",
    "created_at",
    "started_at",
    "finished_at",
    "found_at",
    "software",
    "job",
    "attempts",
}
RECOMPUTED_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Comparison:
    """`tolerance` is both absolute and relative. With 0, numbers must be equal."""

    tolerance: float = 0.0
    pins_prose: bool = False
    ignored_keys: frozenset[str] = frozenset()

    def find_differences(self, actual, expected, path=()):
        """Yield a description of each value in `expected` that `actual` lacks or has changed."""
        if isinstance(expected, dict) and isinstance(actual, dict):
            for key, value in expected.items():
                if self._is_ignored(key, expected, path):
                    continue
                if key in actual:
                    yield from self._get_comparison(key).find_differences(actual[key], value, (*path, key))
                else:
                    yield f"{_format_path((*path, key))}: missing"
        elif isinstance(expected, list) and isinstance(actual, list) and len(actual) == len(expected):
            for index, pair in enumerate(zip(actual, expected, strict=True)):
                yield from self.find_differences(*pair, (*path, index))
        elif not self._is_equal(actual, expected, path):
            yield f"{_format_path(path)}: {actual!r:.200}, expected {expected!r:.200}"

    def _is_ignored(self, key, parent, path):
        if self.pins_prose:
            return False
        is_problem_title = key == "title" and "code" in parent  # Python's phrase for the HTTP status
        names = {key, _format_path((*path[-1:], key))}
        is_internal = key == "designs" and "provenance" in path and path[-1] != "settings"
        is_corrected = key == "anchors" and "imported without its error" in (parent.get("reason") or "")
        return is_problem_title or is_internal or is_corrected or not names.isdisjoint(self.ignored_keys)

    def _get_comparison(self, key):
        """A proposed link's `consequence` is computed on each request, although the link is stored."""
        if key == "consequence" and not self.tolerance and not self.pins_prose:
            return Comparison(RECOMPUTED_TOLERANCE, ignored_keys=self.ignored_keys)
        return self

    def _is_equal(self, actual, expected, path):
        if isinstance(expected, str) and isinstance(actual, str) and not self.pins_prose:
            is_prose = not _PROSE_KEYS.isdisjoint(path[-1:]) or path[-2:-1] == ("ineligible",)
            if is_prose and not expected.startswith(USER_REASON_PREFIX):
                return bool(actual) == bool(expected)
        if type(actual) in (int, float) and type(expected) in (int, float):
            return math.isclose(actual, expected, rel_tol=self.tolerance, abs_tol=self.tolerance)
        return type(actual) is type(expected) and actual == expected


def _format_path(path):
    return ".".join(map(str, path))


HASHED = Comparison(pins_prose=True)
STORED = Comparison()
RECOMPUTED = Comparison(RECOMPUTED_TOLERANCE)
# A new release's hash covers the last bit of recomputed numbers, so the tests verify it separately.
NEWLY_CREATED = Comparison(
    RECOMPUTED_TOLERANCE, ignored_keys=frozenset({*_RUN_DEPENDENT_KEYS, "content_hash", "provenance.target"})
)
# Where one error source is on both sides of a link, its variance cancels. The standard error is then the
# square root of rounding error, about 1e-8. Independent sources would give more than 1e-2.
CANCELLED_ERROR = replace(NEWLY_CREATED, tolerance=1e-6)
