"""Between a request model and an HTML form: the control for each field, and the values that come back."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from pydantic import BaseModel, ValidationError
from starlette.datastructures import ImmutableMultiDict

from scalebank.contract.files import ParameterOptions, ResponseOptions
from scalebank.errors import Refusal
from scalebank.report.wording import words

Values = ImmutableMultiDict[str, Any]

_LABELS = {
    "key": "Name",
    "D": "Scaling constant D",
    "se_a": "SE of slopes",
    "se_b": "SE of difficulties",
    "se_A": "SE of A",
    "se_B": "SE of B",
    "weight_sd": "SD of the weights",
    "ncat": "Categories",
}
_NAMED_IN_MESSAGES = {
    *ResponseOptions.model_fields,
    *ParameterOptions.model_fields,
    "override",
    "reason",
    "omit_compromised",
    "share_items",
}


@dataclass(frozen=True)
class Control:
    name: str
    label: str
    kind: Literal["text", "key", "long", "lines", "integer", "number", "checkbox", "select"]
    required: bool
    nullable: bool
    default: object
    help: str
    choices: list[str]


def label(name: str) -> str:
    return _LABELS.get(name) or words(name)


def with_labels(message: str) -> str:
    """A service names an option as `only_group`, which a form shows as “Only group”."""
    return re.sub(
        r"`(\w+)`",
        lambda found: f"“{label(found[1])}”" if found[1] in _NAMED_IN_MESSAGES else found[0],
        message,
    )


@cache
def controls(model: type[BaseModel]) -> dict[str, Control]:
    schema, found = model.model_json_schema(), {}
    for name, outer in schema["properties"].items():
        first, *others = outer.get("anyOf", [outer])
        inner = schema["$defs"][first["$ref"].rpartition("/")[2]] if "$ref" in first else first
        found[name] = Control(
            name=name,
            label=label(name),
            kind=_kind(inner),
            required=name in schema.get("required", ()),
            nullable={"type": "null"} in others,
            default=outer.get("default"),
            help=outer.get("description", "").replace("`", ""),
            choices=inner.get("enum", []),
        )
    return found


def _kind(schema: Mapping[str, Any]) -> Any:
    if "enum" in schema:
        return "select"
    if schema.get("type") == "string":
        is_key = schema.get("pattern", "").endswith("[A-Za-z0-9._-]*$")
        return "key" if is_key else "long" if schema.get("maxLength", 0) >= 4000 else "text"
    return {"boolean": "checkbox", "array": "lines", "integer": "integer"}.get(
        schema.get("type", ""), "number"
    )


def lines(values: Values, name: str) -> list[str]:
    """From ticked boxes, or from a text area with one on each line."""
    parts = (part for value in values.getlist(name) for part in re.split(r"[\r\n]+", str(value)))
    return [part.strip() for part in parts if part.strip()]


def read[Model: BaseModel](model: type[Model], values: Values, /, **given: object) -> Model:
    """A field left blank is null where it can be, and otherwise has its default."""
    typed: dict[str, object] = {}
    for name, control in controls(model).items():
        if name not in values or name in given:
            continue
        value = str(values[name]).replace("\r\n", "\n")
        if name == "reason" and value.isspace():
            # A browser accepts spaces in a required field, and they would be read as no reason.
            raise Refusal("invalid_request", f"{control.label}: It contains only whitespace.")
        if control.kind == "lines":
            typed[name] = lines(values, name) or ([] if not control.nullable else None)
        elif value.strip() or control.nullable:
            typed[name] = value if value.strip() else None
    return build(model, **typed, **given)


def build[Model: BaseModel](model: type[Model], /, **values: object) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = [_sentence(fault["loc"], fault["type"], fault["msg"]) for fault in error.errors()[:5]]
        raise Refusal("invalid_request", " ".join(dict.fromkeys(faults))) from None


def _sentence(place: tuple[int | str, ...], kind: str, message: str) -> str:
    reworded = {
        "missing": "This is needed",
        "string_pattern_mismatch": "It holds a character that it may not",
    }
    message = reworded.get(kind) or re.sub(r"^(String|Value|Input) should", "It should", message)
    names = [label(part) for part in place if isinstance(part, str)]
    return ": ".join([*names[-1:], message.removeprefix("Value error, ").rstrip(".")]) + "."
