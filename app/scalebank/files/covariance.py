"""A labelled covariance matrix, from whichever parameters it describes to ours."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from scalebank import irt, limits
from scalebank.contract.files import FileOptions
from scalebank.errors import Refusal, listing
from scalebank.files.findings import Findings, quoted
from scalebank.files.formats import read_table
from scalebank.files.table import Table, likeness, lookalikes, repeated
from scalebank.irt import Model
from scalebank.irt.arrays import Floats

Positions = dict[str, dict[str, int]]  # owner -> parameter -> the matrix's row

_MIRT_LABEL = re.compile(r"([A-Za-z][A-Za-z0-9_]*)((?:\.[0-9]{1,7})+)")
_LABEL = re.compile(rf"(?!Unnamed: ).+:.+|{_MIRT_LABEL.pattern}")
_MIRT_MOMENTS = ("MEAN_1", "COV_11")
_SYNONYMS = {"a1": "a", "b": "b1", "d": "d1"}


def read_matrix(data: bytes, filename: str, encoding: str | None) -> tuple[list[str], Floats]:
    findings = Findings(filename)
    table = read_table(data, FileOptions(encoding=encoding), findings)
    table = table.where(~table.blank_rows)
    for first, second in lookalikes(table.header):
        findings.add("duplicate_column", repeated(first, second))
    findings.check()
    limits.check(len(table), limits.FREE_PARAMETERS, "parameters")
    columns = {likeness(name): j for j, name in enumerate(table.header) if _LABEL.fullmatch(name)}
    others = sorted(set(range(len(table.header))) - set(columns.values()))
    labels = table.text(others[0]).to_list() if others else list(table.header)
    if len(labels) != len(table) or sorted(map(likeness, labels)) != sorted(columns):
        raise Refusal(
            "invalid_covariance",
            f"'{filename}' is no covariance matrix, or was cut short. Its {len(table)} rows and "
            f"{len(columns)} columns must carry the same labels, such as I01:a and I01:b1, or a1.1 and d.2.",
        )
    places = [columns[likeness(label)] for label in labels]
    matrix = np.column_stack([_numbers(table, place) for place in places])

    def report(cell: int) -> None:
        row, column = divmod(cell, len(labels))
        message = f"{quoted(table.text(places[column])[row])} is not a number. Give the matrix in full."
        findings.add("invalid_covariance", message, int(table.rows[row]), labels[column])

    findings.add_each(np.flatnonzero(~np.isfinite(matrix)), report)
    findings.check()
    return labels, matrix


def _numbers(table: Table, column: int) -> Floats:
    """NaN where a cell is no number."""
    text = table.text(column).str.replace("\u2212", "-")
    text = text.str.replace(",", ".") if table.decimal_comma else text
    return text.cast(pl.Float64, strict=False).to_numpy()


def our_covariance(
    labels: Sequence[str],
    matrix: Floats,
    items: Sequence[irt.Item],
    groups: Sequence[irt.Group],
    scalings: Mapping[str, float],
) -> Floats:
    """J V J', in the order of `Parameters.labels`. `scalings` has the D of each item's slope in the file."""
    from_mirt = all(_MIRT_LABEL.fullmatch(label) for label in labels)
    positions = _mirt_positions(labels, items) if from_mirt else _positions(labels, items)
    blocks = [_jacobian(item, positions.get(item.item, {}), scalings.get(item.item, 1.0)) for item in items]
    for group in groups:
        given = positions.get(group.group, {})
        known = np.array(["mean" in given, "sd" in given])
        blocks.append(([given[name] for name in ("mean", "sd") if name in given], np.eye(2)[:, known]))
    half = np.vstack([jacobian @ matrix[rows] for rows, jacobian in blocks])
    return np.hstack([half[:, rows] @ jacobian.T for rows, jacobian in blocks])


def _positions(labels: Sequence[str], items: Sequence[irt.Item]) -> Positions:
    """From labels such as `I01:a`. Those of other items are passed over, so a subset of items may be read."""
    positions: Positions = {}
    for row, label in enumerate(labels):
        owner, _, name = label.rpartition(":")
        name = name.strip().lower()
        positions.setdefault(owner.strip(), {})[_SYNONYMS.get(name, name)] = row
    for item in items:
        given = positions.get(item.item, {}).keys() - {"mean", "sd"}
        steps = [f"{'d' if 'd1' in given else 'b'}{k}" for k in range(1, len(item.b) + 1)]
        needed = [*["a"] * (not item.model.fixed_slope), *steps, *["c"] * (item.model is Model.THREE_PL)]
        if absent := [f"{item.item}:{name}" for name in needed if name not in given]:
            message = (
                f"The covariance has no row for {listing(absent)}. Give zeros for a parameter that was fixed."
            )
            raise Refusal("invalid_covariance", message)
        if extra := sorted(f"{item.item}:{name}" for name in given - {"a", *needed}):
            message = (
                f"The covariance has {listing(extra)}, which the item lacks. Is it from the same calibration?"
            )
            raise Refusal("invalid_covariance", message)
    return positions


def _mirt_positions(labels: Sequence[str], items: Sequence[irt.Item]) -> Positions:
    """From labels such as `d.6`. mirt numbers all parameters, free or fixed, item after item.

    Parameters that were constrained to be equal share a label: `a1.1.5.9`.
    """
    numbered = [(item.item, name) for item in items for name in _mirt_names(item)]
    numbered += [("", name) for name in _MIRT_MOMENTS]
    positions: Positions = {}
    for row, label in enumerate(labels):
        name, *numbers = label.split(".")
        for place in map(int, numbers):
            if not 1 <= place <= len(numbered) or numbered[place - 1][1] != name:
                raise Refusal(
                    "invalid_covariance",
                    f"The covariance's row '{label}' does not fit the items. Write both files from the same "
                    "single-group mirt model, and leave the items complete and in their order.",
                )
            positions.setdefault(numbered[place - 1][0], {})[_SYNONYMS.get(name, name)] = row
    if absent := [item.item for item in items if item.item not in positions]:
        raise Refusal(
            "invalid_covariance",
            f"The covariance has no parameter of {listing(absent)}. Is it from the same mirt model? If those "
            "items were fixed, label the matrix as I01:a, I01:d1, ... and give them zeros.",
        )
    return positions


def _mirt_names(item: irt.Item) -> list[str]:
    categories = range(len(item.b) + 1)
    if item.model is Model.GRM:
        return ["a1", *(f"d{k}" for k in categories[1:])]
    if item.model.polytomous:
        return ["a1", *(f"ak{k}" for k in categories), *(f"d{k}" for k in categories)]
    return ["a1", "d", "g", "u"]


def _jacobian(item: irt.Item, given: Mapping[str, int], D: float) -> tuple[list[int], Floats]:
    """The matrix's rows for this item, and d item.values / d those parameters.

    With intercepts b_k = -d_k / a, or -(d_k - d_(k-1)) / a for partial credit. mirt's g is logit(c).
    """
    size, unit = len(item.b), np.eye(len(item.values))
    has_intercepts = not any(name.startswith("b") for name in given)
    derivatives = {"a": D * unit[0]}
    if has_intercepts:
        if D != 1:
            raise Refusal("invalid_covariance", "A covariance of intercepts needs parameters with D = 1.")
        derivatives["a"][1 : size + 1] = -np.array(item.b) / item.a
    for k in range(1, size + 1):
        following = unit[k + 1] if item.model in (Model.GPCM, Model.PCM) and k < size else 0
        derivatives |= {f"b{k}": unit[k], f"d{k}": (following - unit[k]) / item.a}
    if item.model is Model.THREE_PL:
        derivatives |= {"c": unit[-1], "g": item.c * (1 - item.c) * unit[-1]}
    names = [name for name in given if name in derivatives]
    columns = np.array([derivatives[name] for name in names]).reshape(-1, len(unit))
    return [given[name] for name in names], columns.T
