"""Conditions that queries share."""

from collections.abc import Iterable

from sqlalchemy import ColumnElement, any_, literal
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import InstrumentedAttribute


def among[T: (str, int)](column: InstrumentedAttribute[T], values: Iterable[T]) -> ColumnElement[bool]:
    """`column IN values` as one parameter, however many values there are."""
    return column == any_(literal(list(values), ARRAY(column.type.as_generic())))
