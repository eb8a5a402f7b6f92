"""Storage models, and the versioned envelope in which they are stored."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError
from pydantic_core import from_json, to_json

from scalebank.errors import Conflict

type Upgrade = Callable[[Any], Any]
"""Takes the JSON data of one format version, and returns that of the next."""


class StorageModel(BaseModel):
    """A field's name, or its alias if it has one, is a stored key, and never changes within a version.

    Unknown keys are rejected in both directions, so a field that is added or renamed in `contract` fails
    until it is mapped here. A default is what a document means when it lacks the key. For a new option,
    that is the behaviour from before the option existed, whatever the request's default is.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, validate_by_name=True, serialize_by_alias=True, defer_build=True
    )

    @classmethod
    def from_contract(cls, model: BaseModel, *, exclude: set[str] | None = None, **fields: object) -> Self:
        """Return the stored form of `model`, without the fields `exclude` and with the further `fields`."""
        return cls.model_validate(model.model_dump(mode="json", exclude=exclude) | fields)

    def to_contract[Model: BaseModel](self, model_type: type[Model], **fields: object) -> Model:
        """Return this document and the further `fields` as a `model_type`."""
        return model_type.model_validate(self.model_dump(by_alias=False) | fields, extra="forbid")

    def to_json(self) -> dict[str, Any]:
        """Return the JSON data under its stored keys, without an envelope."""
        return self.model_dump(exclude_unset=True)

    def matches_retry(self, retry: StorageModel, explicit_fields: Collection[str]) -> bool:
        """Return True if `retry` repeats this stored request.

        An option that did not exist when this request was stored counts only if it is among the
        `explicit_fields` that the caller sent.
        """
        compared = self.model_fields_set | (type(self).model_fields.keys() & explicit_fields)
        return type(retry) is type(self) and all(getattr(self, n) == getattr(retry, n) for n in compared)


class Format[T]:
    """A named, versioned format. Its version is 1 plus the number of `upgrades`."""

    def __init__(self, name: str, model_type: type[T], upgrades: Sequence[Upgrade] = ()) -> None:
        self.name = name
        self.model_type = model_type
        self.upgrades = upgrades
        self.version = len(upgrades) + 1

    @cached_property
    def adapter(self) -> TypeAdapter[T]:
        return TypeAdapter(self.model_type)

    def encode(self, value: T) -> dict[str, Any]:
        """Return the envelope: the format's name and version, and the JSON data of `value`."""
        data = self.adapter.dump_python(value, exclude_unset=True, warnings="error")
        return {"format": self.name, "version": self.version, "data": data}

    def decode(self, data: Any, version: int) -> T:
        """Return the JSON `data` of `version`, upgraded to the current one.

        Raises:
            Conflict: A later release wrote `version`.
        """
        if version > self.version:
            raise _build_too_new_error(self.name, version)
        for upgrade in self.upgrades[version - 1 :]:
            data = upgrade(data)
        return self.adapter.validate_python(data)

    def to_bytes(self, value: T) -> bytes:
        return to_json(self.encode(value))

    def from_bytes(self, data: bytes) -> T:
        return decode_document([self], from_json(data))


def decode_document[T](formats: Sequence[Format[T]], document: Any) -> T:
    """Return the content of a stored JSON `document`, which has one of `formats`.

    A document without an envelope is of version 1, and its keys determine its format.
    """
    if isinstance(document, dict) and "format" in document:
        for candidate in formats:
            if candidate.name == document["format"]:
                return candidate.decode(document["data"], document["version"])
        raise _build_too_new_error(document["format"], document["version"])
    for candidate in formats[:-1]:
        try:
            return candidate.decode(document, 1)
        except ValidationError:
            continue
    return formats[-1].decode(document, 1)


def _build_too_new_error(name: str, version: int) -> Conflict:
    return Conflict(
        "format_too_new",
        f"The database holds a '{name}' of format version {version}, which this Scalebank cannot read. "
        "Upgrade Scalebank.",
    )


KEY_LIST = Format("key_list", list[str])
