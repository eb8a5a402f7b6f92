"""The keys of every stored format, as lines of text.

    python -m tests.db.format_snapshot

adds the current lines to the snapshot. It removes none.
"""

import importlib
import json
import pkgutil
from pathlib import Path

from scalebank.db import formats
from scalebank.db.formats.base import Format

SNAPSHOT_PATH = Path(__file__).parents[1] / "data" / "stored_formats.txt"


def find_formats():
    formats_by_name = {}
    for module in pkgutil.iter_modules(formats.__path__, f"{formats.__name__}."):
        for value in vars(importlib.import_module(module.name)).values():
            for candidate in value if isinstance(value, list) else [value]:
                if isinstance(candidate, Format):
                    assert formats_by_name.setdefault(candidate.name, candidate) is candidate
    return list(formats_by_name.values())


def describe_format(stored_format):
    """Return a line for each key: its path, its types, and its default or that it is required."""
    root = stored_format.adapter.json_schema()
    lines = set()

    def collect_types(schema, path):
        if "$ref" in schema:
            name = schema["$ref"].rpartition("/")[2]
            return {"any"} if name == "JsonValue" else collect_types(root["$defs"][name], path)
        if "anyOf" in schema:
            return {name for option in schema["anyOf"] for name in collect_types(option, path)}
        for key, field in schema.get("properties", {}).items():
            is_required = key in schema.get("required", ())
            presence = "required" if is_required else f"default={json.dumps(field.get('default'))}"
            lines.update(f"{path}.{key} {name} {presence}" for name in collect_types(field, f"{path}.{key}"))
        element = schema.get("items") or schema.get("additionalProperties")
        if isinstance(element, dict):
            return {f"{schema['type']}[{name}]" for name in collect_types(element, f"{path}[]")}
        return {schema.get("type", "any")}

    path = f"{stored_format.name}@{stored_format.version}"
    lines.update([f"{path} {name}" for name in collect_types(root, path)])
    return lines


def read_snapshot():
    return set(SNAPSHOT_PATH.read_text().splitlines())


if __name__ == "__main__":
    SNAPSHOT_PATH.touch()
    all_lines = read_snapshot().union(*map(describe_format, find_formats()))
    SNAPSHOT_PATH.write_text("".join(f"{line}\n" for line in sorted(all_lines)))
