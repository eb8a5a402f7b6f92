"""A base model whose validation reports a bounded number of errors, whatever the size of the input.

Pydantic builds an error for every invalid element and every unknown field. For millions of them, that takes
many times the time and memory that valid input of the same size takes.
"""

from itertools import islice
from typing import Any

from pydantic import BaseModel, GetCoreSchemaHandler, model_validator
from pydantic_core import CoreSchema

MAX_REPORTED_ERRORS = 10

_COLLECTION_TYPES = ("list", "tuple", "set", "frozenset", "dict")
_NESTED_SCHEMA_KEYS = ("schema", "items_schema", "values_schema", "choices", "steps")


def _enable_fail_fast(schema: Any) -> None:
    """Set `fail_fast` on every collection in the core schema `schema`, in place."""
    if isinstance(schema, list | tuple):
        for element in schema:
            _enable_fail_fast(element)
    elif isinstance(schema, dict):
        if schema.get("type") in _COLLECTION_TYPES:
            schema["fail_fast"] = True
        if schema.get("type") == "model-fields":
            _enable_fail_fast(list(schema["fields"].values()))
        for key in _NESTED_SCHEMA_KEYS:
            _enable_fail_fast(schema.get(key))


class FailFastModel(BaseModel):
    """Validation of each collection field stops at its first invalid element."""

    @classmethod
    def __get_pydantic_core_schema__(
        cls, source: type[BaseModel], handler: GetCoreSchemaHandler
    ) -> CoreSchema:
        schema = handler(source)
        _enable_fail_fast(schema)
        return schema

    @model_validator(mode="before")
    @classmethod
    def _truncate_unknown_fields(cls, data: Any) -> Any:
        """Keep `MAX_REPORTED_ERRORS` unknown fields, enough for `extra="forbid"` to reject `data`."""
        fields = cls.__pydantic_fields__
        if not isinstance(data, dict) or len(data) <= len(fields) + MAX_REPORTED_ERRORS:
            return data
        unknown_names = islice((name for name in data if name not in fields), MAX_REPORTED_ERRORS)
        return {name: data[name] for name in (*fields, *unknown_names) if name in data}
