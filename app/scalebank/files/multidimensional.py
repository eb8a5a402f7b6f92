"""Files of models in several dimensions: which items load where, and parameters in and out."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from scalebank import irt
from scalebank.contract import multidimensional as contract
from scalebank.contract.files import ExportFormat, FileOptions, ItemRow, ParameterOptions
from scalebank.errors import Refusal
from scalebank.files.covariance import read_matrix
from scalebank.files.findings import Findings
from scalebank.files.formats import is_json, read_table, text_of
from scalebank.files.items import item_row
from scalebank.files.records import parse_json
from scalebank.files.rows import Row, each_row, rows_of_form
from scalebank.files.saved import SavedFacts, error_fields, usable
from scalebank.files.stated import uncoded_items
from scalebank.files.writing import Cell, categories_cell, frame_of, write_csv, write_workbook
from scalebank.irt import multidimensional as multi
from scalebank.irt.columns import word
from scalebank.irt.multidimensional.parameters import symmetric

_MODELS = {"m2pl": "2pl", "mgrm": "grm"}


class _Saved(contract.Parameters, SavedFacts):
    pass


@dataclass(frozen=True)
class ParameterFile:
    parameters: multi.Parameters
    has_population: bool
    set_aside: Sequence[str] = ()
    uncoded: Collection[str] = ()  # the items merely assumed to start at code 0


def read_loads(data: bytes, filename: str, options: FileOptions) -> list[tuple[ItemRow, list[int]]]:
    """The rows of an item file with the columns loads_1, loads_2, ... For any other item file, none."""
    findings = Findings(filename)
    table = read_table(data, options, findings, short_rows=True)
    columns = [f"loads{k + 1}" for k in range(sum(bool(re.fullmatch(r"loads\d+", w)) for w in table.words))]
    if absent := [name for name in columns if name not in table.words]:
        raise Refusal("missing_column", f"'{filename}' has no column {absent[0]}. Number them from 1.")

    def read(row: Row) -> tuple[ItemRow, list[int]]:
        return item_row(_unprefixed(row)), [row.whole(name, least=0, most=1) or 0 for name in columns]

    return each_row(table, findings, read) if columns else []


def _unprefixed(row: Row) -> Row:
    name = row.text("model") or ""
    return replace(row, cells={**row.cells, "model": _MODELS.get(word(name), name)})


def is_multidimensional(data: bytes, filename: str, options: FileOptions) -> bool:
    """Whether a parameter file has several slopes for an item. Its faults are left for its reader to name."""
    with suppress(Refusal):
        if (text := text_of(data, filename, options)) is not None and is_json(text, filename):
            return re.search(r'"a"\s*:\s*\[', text) is not None and '"population"' in text
        table = read_table(data, options, Findings(filename), short_rows=True)
        if (column := table.find("a2")) is not None and table.find("d", "d1") is not None:
            return bool(table.text(column).str.contains("[1-9]").any())
    return False


def read_parameters(
    data: bytes,
    filename: str,
    options: ParameterOptions,
    *,
    scale: str,
    covariance: tuple[bytes, str] | None = None,
) -> ParameterFile:
    """Our JSON, or a table item,a1,a2,d1,... such as mirt's. A covariance is labelled I01:a1, I01:d1."""
    if options.D not in (None, 1) or options.se_a is not None or options.se_b is not None:
        raise Refusal("unsupported_option", "In several dimensions D is 1, and errors come as a covariance.")
    if options.population_mean is not None or options.population_sd is not None:
        raise Refusal("unsupported_option", "In several dimensions the file itself gives the population.")
    if options.exact and covariance:
        raise Refusal("invalid_covariance", f"Give '{scale}' a covariance or declare it exact, not both.")
    if (text := text_of(data, filename, options)) is not None and is_json(text, filename):
        read = _from_json(text, filename, options, scale)
    else:
        read = _from_table(data, filename, options, scale)
    if covariance is None:
        return read
    return replace(
        read, parameters=read.parameters.with_covariance(*read_matrix(*covariance, options.encoding))
    )


def _from_json(text: str, filename: str, options: ParameterOptions, scale: str) -> ParameterFile:
    saved = usable(_Saved, parse_json(text, filename), options, filename)
    stated = {item.item: item.first_code for item in saved.items if "first_code" in item.model_fields_set}
    first = {item.item: stated.get(item.item, options.first_code or 0) for item in saved.items}
    items = [
        multi.Item(i.item, tuple(i.a), tuple(i.d), first[i.item], tuple(i.categories)) for i in saved.items
    ]
    population = multi.Population(
        np.array(saved.population.mean), np.array(saved.population.covariance, object)
    )
    exact = options.exact or saved.exact
    parameters = multi.Parameters.of(items, scale=scale, population=population, exact=exact)
    if (inside := saved.covariance) and not exact:
        parameters = parameters.with_covariance(inside.labels, np.array(inside.matrix), inside.samples)
    uncoded = uncoded_items(first, stated, options, filename)
    return ParameterFile(parameters, True, [each.item for each in saved.set_aside], uncoded)


def _from_table(data: bytes, filename: str, options: ParameterOptions, scale: str) -> ParameterFile:
    findings = Findings(filename)
    table = rows_of_form(read_table(data, options, findings, short_rows=True), options.form, filename)
    rows = each_row(table, findings, lambda row: (_item(row, options), _moments(row), row))
    moments, dimensions = {each for _, each, _ in rows}, len(rows[0][0].a)
    if len(moments) > 1:
        raise Refusal("invalid_parameters", f"Every row of '{filename}' must give the same population.")
    values = np.array(moments.pop())
    population = None
    if values.size:
        population = multi.Population(values[:dimensions], symmetric(values[dimensions:], dimensions))
    items = [item for item, _, _ in rows]
    parameters = multi.Parameters.of(items, scale=scale, population=population, exact=options.exact)
    stated = [row.item for _, _, row in rows if row.first_code() is not None]
    uncoded = uncoded_items({item.item: item.first_code for item in items}, stated, options, filename)
    return ParameterFile(parameters, population is not None, uncoded=uncoded)


def _item(row: Row, options: ParameterOptions) -> multi.Item:
    model = _unprefixed(row).model() or options.model
    partial_credit = row.number("d0", "ak0") is not None
    guessing = row.number("g", "c") not in (None, 0) or row.number("u") not in (None, 1)
    if model not in (None, irt.Model.TWO_PL, irt.Model.GRM) or partial_credit or guessing:
        raise row.fault("is neither 2pl nor graded, which are the models of several dimensions")
    first_code = own if (own := row.first_code()) is not None else options.first_code or 0
    intercepts = row.series("d#") or [row.needed("d")]
    item = multi.Item(row.item, tuple(row.series("a#")), tuple(intercepts), first_code, row.categories())
    if row.ncat() not in (None, len(item.categories)):
        raise row.fault(f"has ncat = {row.ncat()}, but {len(intercepts)} intercepts")
    return item


def _moments(row: Row) -> tuple[float, ...]:
    names = multi.Population.standard(len(row.series("a#"))).labels
    return tuple(map(row.needed, names)) if any(name in row.cells for name in names) else ()


def write_parameters(
    parameters: multi.Parameters, format: ExportFormat, uncoded: Collection[str] = ()
) -> bytes:
    """JSON has the covariance, and a calibration's facts. Any other format is a table, as xlsx or CSV."""
    if format is ExportFormat.JSON:
        model = contract.Calibration if isinstance(parameters, multi.Calibration) else contract.Parameters
        document = model.of(parameters).model_dump(mode="json")
        for item in document["items"]:
            if item["item"] in uncoded:
                del item["first_code"]
        document |= error_fields(parameters.uncertainty, parameters.labels)
        return json.dumps(document, ensure_ascii=False).encode()
    population = parameters.population
    moments = dict(zip(population.labels, population.values.tolist(), strict=True))
    rows = [_row(item, item.item not in uncoded) for item in parameters.items]
    widest = _row(max(parameters.items, key=lambda item: len(item.d)), True)
    frame = frame_of([{**row, **moments, "scale": parameters.scale} for row in rows], widest)
    return write_workbook({"items": frame}) if format is ExportFormat.XLSX else write_csv(frame)


def _row(item: multi.Item, coded: bool) -> Mapping[str, Cell]:
    return {
        "item": item.item,
        "model": f"m{item.model}",
        "ncat": len(item.categories),
        "first_code": item.first_code if coded else None,
        "categories": categories_cell(item.categories),
        **{f"a{k}": value for k, value in enumerate(item.a, 1)},
        **{f"d{k}": value for k, value in enumerate(item.d, 1)},
    }


def write_scores(scores: contract.Scores, dimensions: int) -> bytes:
    numbered = [f"{name}_{k + 1}" for name in ("theta", "se") for k in range(dimensions)]
    rows: list[Mapping[str, Cell]] = [
        {
            "person": each.person,
            **dict(zip(numbered, [*(each.theta or ()), *(each.se or ())], strict=False)),
            "answered": each.answered,
            "reason": each.reason and str(each.reason),
            "scale": scores.scale,
        }
        for each in scores.scores
    ]
    return write_csv(frame_of(rows, ["person", *numbered]))
