"""Parameters as files. Each says which scale and release it is, and carries check patterns."""

import io
import re
import zipfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any

import polars as pl
from pydantic import BaseModel
from pydantic_core import to_json

from scalebank import irt
from scalebank.contract.files import ExportFormat
from scalebank.contract.parameters import Group, Item
from scalebank.files import engines
from scalebank.files.checks import Check, check_patterns
from scalebank.files.notices import NO_NOTICES, Notices
from scalebank.files.parameters import BUNDLED_ITEMS, BUNDLED_PARAMETERS, BUNDLED_SET_ASIDE
from scalebank.files.saved import error_fields
from scalebank.files.workbooks import OUR_SHEET
from scalebank.files.writing import CSV, Cell, Download, categories_cell, frame_of, write_csv, write_workbook

_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
_ENGINES: Mapping[ExportFormat, Callable[[Sequence[irt.Item]], pl.DataFrame]] = {
    ExportFormat.MIRT: engines.mirt_table,
    ExportFormat.MIRTCAT: engines.mirt_table,
    ExportFormat.CATR: engines.catr_table,
    ExportFormat.TESTDESIGN: engines.testdesign_table,
}


@dataclass(frozen=True)
class _Export:
    parameters: irt.Parameters
    shown: Sequence[Item]
    about: Mapping[str, Cell]
    checks: Sequence[Check]
    uncoded: Collection[str]
    notices: Notices


def export_parameters(
    parameters: irt.Parameters,
    format: ExportFormat | str,
    *,
    metric: str | None = None,
    release: int | None = None,
    answer: BaseModel | None = None,
    shown: Sequence[Item] | None = None,
    uncoded: Collection[str] = (),
    notices: Notices = NO_NOTICES,
) -> Download:
    """`metric` is a metric's version, such as `math@2`. Without it the file names `parameters.scale`.

    JSON alone holds the covariance, and all the fields of `answer`. `shown` gives the same items with
    standard errors that were stored apart; the file then says nothing else about their error.
    Nor does it state a first code for the `uncoded` items, whose own file stated none.
    Every format carries the `notices`.
    """
    format, population = ExportFormat(format), parameters.population
    about: dict[str, Cell] = {"metric": metric, "release": release} if metric else {"scale": parameters.scale}
    about |= {"D": 1, "population_mean": population.mean, "population_sd": population.sd}
    about |= {"prior_mean": parameters.prior.mean, "prior_sd": parameters.prior.sd}
    checks = check_patterns(parameters)
    export = _Export(parameters, shown or Item.all_of(parameters), about, checks, uncoded, notices)
    name = re.sub(r"[^A-Za-z0-9_]+", "-", (metric or parameters.scale).replace("@", "-v")).strip("-")[:100]
    name = (name or "parameters") + ("" if release is None else f"-release-{release}")
    if format is ExportFormat.JSON:
        return Download(_json(export, answer, covariance=shown is None), f"{name}.json", "application/json")
    if format is ExportFormat.CSV:
        return Download(write_csv(_with_set_aside(_one_table(export), export)), f"{name}.csv", CSV)
    if format is ExportFormat.XLSX:
        sheets = {
            OUR_SHEET: _with_set_aside(_our_table(export), export),
            "Check patterns": frame_of([{"item": i.item, **_answers(export, i)} for i in parameters.items]),
            "Check scores": _check_scores(export),
        }
        return Download(write_workbook(sheets), f"{name}.xlsx", _XLSX)
    return Download(_bundle(export, format), f"{name}-{format}.zip", "application/zip")


def _json(export: _Export, answer: BaseModel | None, covariance: bool) -> bytes:
    parameters, notices = export.parameters, export.notices
    set_aside = [{"item": e.item, "code": e.code, "reason": e.reason} for e in parameters.set_aside]
    listed = {"groups": Group.all_of(parameters), "items": export.shown, "set_aside": set_aside}
    document: dict[str, Any] = {**export.about, **listed, **(dict(answer) if answer else {})}
    document["items"] = [
        item.model_dump(
            exclude={"first_code_assumed", *(["first_code"] if item.item in export.uncoded else [])}
        )
        | ({"status": "retired"} if item.item in notices.retired_items else {})
        for item in document["items"]
    ]
    if "release" in export.about or notices != NO_NOTICES:
        document["withdrawn"] = sorted(notices.withdrawn_links)
        document["scored_compromised_items"] = sorted(notices.scored_compromised_items)
    document["check_patterns"] = [
        {"person": check.person, "responses": check.responses, "theta": check.theta, "se": check.se}
        for check in export.checks
    ]
    if covariance:
        document |= error_fields(parameters.uncertainty, parameters.labels)
    fields = (
        b"%b: %b" % (to_json(name), to_json(value, inf_nan_mode="null")) for name, value in document.items()
    )
    return b"{\n" + b",\n".join(fields) + b"\n}\n"


def _coding(export: _Export, item: irt.Item) -> dict[str, Cell]:
    is_plain = item.ncat == len(item.b) + 1
    first_code = None if item.item in export.uncoded else item.first_code
    return {"first_code": first_code, "categories": None if is_plain else categories_cell(item.categories)}


def _set_aside(export: _Export) -> pl.DataFrame:
    entries = export.parameters.set_aside
    return frame_of([{"item": e.item, "set_aside": e.code, "set_aside_reason": e.reason} for e in entries])


def _with_set_aside(table: pl.DataFrame, export: _Export) -> pl.DataFrame:
    return pl.concat([table, _set_aside(export)], how="diagonal") if export.parameters.set_aside else table


def _our_table(export: _Export) -> pl.DataFrame:
    parameters = export.parameters
    records: list[dict[str, Cell]] = [
        {
            **{"item": item.item, "model": str(item.model), "ncat": item.ncat, "a": item.a, "c": item.c},
            **engines.numbered("b", item.b),
            **{"se_a": shown.se_a, "se_c": shown.se_c},
            **engines.numbered("se_b", shown.se_b or []),
            **_coding(export, item),
            **export.about,
            **export.notices.build_cells(item.item),
        }
        for item, shown in ((parameters.by_name[each.item], each) for each in export.shown)
    ]
    thresholds = [f"b{k}" for k in range(1, 1 + max(len(item.b) for item in parameters.items))]
    errors = [f"se_{name}" for name in ("a", "c", *thresholds)]
    return frame_of(records, ["item", "model", "ncat", "a", "c", *thresholds, *errors])


def _answers(export: _Export, item: irt.Item, as_categories: bool = False) -> dict[str, Cell]:
    codes = {check.person: check.responses.get(item.item) for check in export.checks}
    return {
        person: item.categories[code - item.first_code] if as_categories and code is not None else code
        for person, code in codes.items()
    }


def _check_scores(export: _Export) -> pl.DataFrame:
    about = {"method": "eap", **export.about}
    return frame_of([{"pattern": c.person, "theta": c.theta, "se": c.se, **about} for c in export.checks])


def _one_table(export: _Export) -> pl.DataFrame:
    """A CSV has room for one table, so each pattern is a column, and its score is repeated down two more."""
    answers = frame_of([_answers(export, export.parameters.by_name[item.item]) for item in export.shown])
    scores = {
        f"{c.person}_{name}": pl.lit(getattr(c, name)) for c in export.checks for name in ("theta", "se")
    }
    return _our_table(export).hstack(answers).with_columns(**scores)


def _bundle(export: _Export, format: ExportFormat) -> bytes:
    """The program's own table, with nothing added to trip it, and a script that loads and checks it."""
    items = export.parameters.items
    described = [
        {"item": i.item, "model": str(i.model), "ncat": i.ncat, **_coding(export, i), **export.about}
        | export.notices.build_cells(i.item)
        for i in items
    ]
    patterns = [{"item": item.item, **_answers(export, item, as_categories=True)} for item in items]
    scripts = resources.files("scalebank.files") / "r"
    files = {
        BUNDLED_PARAMETERS: write_csv(_ENGINES[format](items)),
        BUNDLED_ITEMS: write_csv(frame_of(described)),
        "check_patterns.csv": write_csv(frame_of(patterns)),
        "check_scores.csv": write_csv(_check_scores(export)),
        "load.R": b"\n".join((scripts / f"{name}.R").read_bytes() for name in ("common", format)),
    }
    if export.parameters.set_aside:
        files[BUNDLED_SET_ASIDE] = write_csv(_set_aside(export))
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            # ZipInfo's fixed date makes the same release the same bytes.
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
