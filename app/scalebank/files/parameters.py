"""The one reader of parameter files."""

import io
import zipfile
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from scalebank import irt, limits
from scalebank.contract.files import ParameterOptions
from scalebank.errors import Refusal, listing
from scalebank.files import programs
from scalebank.files.covariance import our_covariance, read_matrix
from scalebank.files.findings import Findings
from scalebank.files.formats import is_json, read_table, text_of
from scalebank.files.layouts import item_of, layout_of, with_unit_slopes
from scalebank.files.notices import NO_NOTICES, Notices
from scalebank.files.records import parse_json
from scalebank.files.rows import Row, each_row, forms_of, rows_of_form
from scalebank.files.saved import Saved, is_saved, read_saved, states_first_code
from scalebank.files.stated import assumed_ratings, populations, set_aside_in, stated_normal, uncoded_items
from scalebank.files.table import Table
from scalebank.irt.arrays import Floats
from scalebank.irt.identity import compute_key, encode_item
from scalebank.irt.parameters import assumed_population

BUNDLED_PARAMETERS, BUNDLED_ITEMS, BUNDLED_SET_ASIDE = "parameters.csv", "items.csv", "set_aside.csv"
_DEFAULTS = ParameterOptions()
_BUNDLED_BYTES = 64 << 20


@dataclass(frozen=True)
class _Content:
    items: Sequence[irt.Item]
    groups: Sequence[irt.Group] = ()
    scalings: Mapping[str, float] = field(default_factory=dict)
    saved: Saved | None = None
    prior: irt.Group | None = None
    set_aside: Sequence[irt.SetAside] = ()
    coded: Collection[str] = ()  # the items whose first code the file states
    notices: Notices = NO_NOTICES


@dataclass(frozen=True)
class ParameterFile:
    """Only our JSON says which items clearly misfit. `uncoded` are only assumed to start at code 0."""

    parameters: irt.Parameters
    misfit: Sequence[str]
    uncoded: Collection[str]
    notices: Notices


def read_parameters(
    data: bytes,
    filename: str,
    options: ParameterOptions = _DEFAULTS,
    *,
    scale: str,
    covariance: bytes | None = None,
) -> irt.Parameters:
    """Parameters on the logistic metric. Unless the file or an option gives their error, it is unknown.

    Ratings need a first code, from the file or from `options`: `irt.Parameters` cannot say it was assumed.
    """
    given = None if covariance is None else (covariance, "covariance")
    read = examine_parameters(data, filename, options, scale=scale, covariance=given)
    if ratings := assumed_ratings(read.parameters.items, read.uncoded):
        raise Refusal(
            "first_code_needed",
            f"'{filename}' does not say which response code of {listing(ratings, 3)} is the lowest. "
            "Give ParameterOptions(first_code=0), or first_code=1 for ratings from 1.",
        )
    return read.parameters


def examine_parameters(
    data: bytes, filename: str, options: ParameterOptions, *, scale: str, covariance: tuple[bytes, str] | None
) -> ParameterFile:
    declared = options.se_a is not None or options.se_b is not None
    if options.exact + declared + (covariance is not None) > 1:
        message = f"Give '{scale}' a covariance, or standard errors, or declare it exact: only one of these."
        raise Refusal("invalid_covariance", message)
    content = _content(data, options, Findings(filename))
    if not content.items:
        raise Refusal("empty_file", f"'{filename}' has no items.")
    groups = populations(content.groups, options, filename) or [assumed_population(content.items, filename)]
    content = replace(content, groups=groups)
    saved = content.saved or Saved(items=[])
    exact = options.exact or saved.exact
    parameters = irt.Parameters.of(content.items, scale=scale, groups=content.groups, exact=exact)
    own, prior = parameters.population, content.prior
    reference = prior if prior and (prior.mean, prior.sd) != (own.mean, own.sd) else None
    parameters = replace(parameters, reference=reference, set_aside=tuple(content.set_aside))
    if declared:
        parameters = replace(parameters, uncertainty=_declared(content, options))
    elif covariance:
        labels, matrix = read_matrix(*covariance, options.encoding)
        parameters = replace(parameters, uncertainty=_labelled(content, labels, matrix, covariance[1]))
    elif (inside := saved.covariance) and not exact:
        uncertainty = _labelled(content, inside.labels, np.array(inside.matrix), filename, inside.samples)
        parameters = replace(parameters, uncertainty=uncertainty)
    elif saved.independent_errors and not exact:
        uncertainty = _read_standard_errors(content, saved.independent_errors, filename)
        parameters = replace(parameters, uncertainty=uncertainty)
    misfit = [each.item for each in saved.statistics or () if each.misfit]
    first_codes = {item.item: item.first_code for item in content.items}
    uncoded = uncoded_items(first_codes, content.coded, options, filename)
    return ParameterFile(parameters, misfit, uncoded, content.notices)


def _labelled(
    content: _Content, labels: Sequence[str], matrix: Floats, filename: str, samples: Sequence[str] = ()
) -> irt.Uncertainty:
    limits.check(sum(len(item.values) for item in content.items), limits.FREE_PARAMETERS, "parameters")
    try:
        ours = our_covariance(labels, matrix, content.items, content.groups, content.scalings)
        return irt.Uncertainty.from_covariance(ours, samples=samples)
    except Refusal as refusal:
        raise Refusal(refusal.code, f"'{filename}': {refusal.message}") from None


def _declared(content: _Content, options: ParameterOptions) -> irt.Uncertainty:
    """Lower asymptotes and the populations' moments are taken as exact."""
    if options.se_b is None or (options.se_a is None and not all(i.model.fixed_slope for i in content.items)):
        raise Refusal(
            "invalid_covariance", "Give both `se_a` and `se_b`. An error that is not known is not 0."
        )
    errors: list[float] = []
    for item in content.items:
        slope = (
            0.0 if item.model.fixed_slope else (options.se_a or 0.0) * content.scalings.get(item.item, 1.0)
        )
        errors += [slope, *[options.se_b] * len(item.b), 0.0][: len(item.values)]
    return _build_diagonal_error(content, errors)


def _read_standard_errors(content: _Content, errors: Mapping[str, float], filename: str) -> irt.Uncertainty:
    labels = [label for item in content.items for label in item.labels]
    if missing_labels := [label for label in labels if label not in errors]:
        message = f"`independent_errors` in '{filename}' has no value for {listing(missing_labels)}."
        raise Refusal("invalid_covariance", message)
    return _build_diagonal_error(content, [errors[label] for label in labels])


def _build_diagonal_error(content: _Content, errors: list[float]) -> irt.Uncertainty:
    # The key includes the items: two files that declare the same errors are still independent.
    key = compute_key(([encode_item(item) for item in content.items], errors))
    return irt.Uncertainty.from_standard_errors(errors, len(errors) + 2 * len(content.groups), key)


def forms_in(data: bytes, filename: str, options: ParameterOptions = _DEFAULTS) -> list[str]:
    """The names in a table's column `form`, if it has one."""
    if (text := text_of(data, filename, options)) is None:
        is_table = not _unbundled(data)
    else:
        is_table = not (is_json(text, filename) or programs.is_flexmirt(text) or programs.is_parscale(text))
    return forms_of(read_table(data, options, Findings(filename), short_rows=True)) if is_table else []


def _content(data: bytes, options: ParameterOptions, findings: Findings) -> _Content:
    text = text_of(data, findings.filename, options)
    if text is None:
        if bundle := _unbundled(data):
            return _from_bundle(bundle, options, findings)
    elif is_json(text, findings.filename):
        if is_saved(document := parse_json(text, findings.filename)):
            return _from_saved(*read_saved(document, options, findings))
    elif programs.is_flexmirt(text):
        items, group = programs.read_flexmirt(text, options, findings)
        return _Content(with_unit_slopes(items), [group])
    elif programs.is_parscale(text):
        items = programs.read_parscale(text, options, findings)
        return _Content(items, scalings={item.item: options.D or 1.0 for item in items})
    return _from_table(read_table(data, options, findings, short_rows=True), options, findings)


def _from_saved(saved: Saved, items: Sequence[irt.Item]) -> _Content:
    compromised = {item.item.strip() for item in saved.items if item.status == "compromised"}
    set_aside = [irt.SetAside(each.item, each.code, each.reason) for each in saved.set_aside]
    set_aside += [
        irt.SetAside(name, "compromised", "Its release does not score it.") for name in sorted(compromised)
    ]
    return _Content(
        [item for item in items if item.item not in compromised],
        [group.to_irt() for group in saved.groups],
        saved=saved,
        prior=saved.prior,
        set_aside=set_aside,
        coded={i.item.strip() for i in saved.items if states_first_code(i)},
        notices=saved.notices,
    )


def _from_table(table: Table, options: ParameterOptions, findings: Findings) -> _Content:
    layout, scalings, items = layout_of(table, options.model, findings.filename), {}, []
    table = rows_of_form(table, options.form, findings.filename)

    def read(row: Row) -> Row:
        if not set_aside_in(row):
            item, scalings[row.item] = item_of(row, layout(row), options)
            items.append(item)
        return row

    rows = each_row(table, findings, read)
    said = "model" in table.words or options.model is not None
    return _described(_Content(items if said else with_unit_slopes(items), scalings=scalings), rows, findings)


def _described(content: _Content, rows: Sequence[Row], findings: Findings) -> _Content:
    population = stated_normal(rows, "population", findings.filename)
    return replace(
        content,
        groups=[population] if population else [],
        prior=stated_normal(rows, "prior", findings.filename),
        set_aside=[each for row in rows if (each := set_aside_in(row))],
        coded={row.item for row in rows if row.first_code() is not None},
        notices=Notices.from_rows(rows),
    )


def _unbundled(data: bytes) -> dict[str, bytes] | None:
    """The tables of an export for another program."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            names = [BUNDLED_PARAMETERS, BUNDLED_ITEMS, *{BUNDLED_SET_ASIDE}.intersection(archive.namelist())]
            parts = [archive.getinfo(name) for name in names]
            limits.check(sum(part.file_size for part in parts), _BUNDLED_BYTES, "unpacked bytes")
            return {part.filename: archive.read(part) for part in parts}
    except KeyError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError:
        return None


def _from_bundle(bundle: Mapping[str, bytes], options: ParameterOptions, findings: Findings) -> _Content:
    """The other program's table gives the curves, and our own tables the rest."""
    options = options.model_copy(update={"D": 1.0})
    tables = {name: read_table(data, options, findings, short_rows=True) for name, data in bundle.items()}
    curves = _from_table(tables.pop(BUNDLED_PARAMETERS), options, findings)
    rows = [row for table in tables.values() for row in each_row(table, findings, lambda row: row)]
    by_name = {row.item: row for row in rows}

    def coded(item: irt.Item) -> irt.Item:
        if (row := by_name.get(item.item)) is None:
            return item
        first_code = item.first_code if (stated := row.first_code()) is None else stated
        return replace(
            item, model=row.model() or item.model, first_code=first_code, categories=row.categories()
        )

    return _described(_Content([coded(item) for item in curves.items]), rows, findings)
