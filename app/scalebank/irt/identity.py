"""Content-derived keys of error sources, samples and scales.

Databases and saved files hold these keys, and two results share an error source only if their keys are
equal. The hashed text is therefore a stored format. It is spelled out here, so that renaming a class or a
field cannot change a key. A new field may enter the text only when it differs from its default.
"""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from scalebank.irt.items import Item
from scalebank.irt.printable import is_printable

_KEY_LENGTH = 24
_MODEL_TOKENS = {
    "rasch": "RASCH",
    "1pl": "ONE_PL",
    "2pl": "TWO_PL",
    "3pl": "THREE_PL",
    "grm": "GRM",
    "gpcm": "GPCM",
    "pcm": "PCM",
}
_ESCAPES = {"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"}


@dataclass(frozen=True, slots=True)
class EncodedText:
    """Text that `encode_value` copies without quoting."""

    text: str


type Encodable = EncodedText | str | float | Sequence[Encodable] | None


def compute_key(value: Encodable, *, prefix: bytes = b"", suffix: bytes = b"") -> str:
    """Return a truncated SHA-256 of `prefix`, the encoded `value` and `suffix`."""
    return hashlib.sha256(prefix + encode_value(value).encode() + suffix).hexdigest()[:_KEY_LENGTH]


def encode_value(value: Encodable) -> str:
    """Return the text that is hashed for `value`. Lists and tuples have different brackets.

    Raises:
        TypeError: `value` is not a scalar, a list, a tuple or an `EncodedText`.
    """
    match value:
        case EncodedText(text):
            return text
        case str():
            return _quote_string(value)
        case None:
            return "None"
        case bool():
            return "True" if value else "False"
        case int() | float():
            return json.dumps(value)
        case list():
            return f"[{', '.join(map(encode_value, value))}]"
        case tuple():
            return f"({', '.join(map(encode_value, value))}{',' if len(value) == 1 else ''})"
    raise TypeError(f"value must be a scalar, a list or a tuple; got {type(value).__name__}.")


def encode_record(tag: str, fields: Iterable[tuple[str, Encodable]]) -> EncodedText:
    """Return `tag(key=value, ...)`."""
    return EncodedText(f"{tag}({', '.join(f'{key}={encode_value(value)}' for key, value in fields)})")


def encode_item(item: Item) -> EncodedText:
    """Return the text that is hashed for `item`."""
    model = EncodedText(f"<Model.{_MODEL_TOKENS[item.model]}: '{item.model}'>")
    return encode_record(
        "Item",
        [
            ("item", item.item),
            ("model", model),
            ("a", item.a),
            ("b", item.b),
            ("c", item.c),
            ("first_code", item.first_code),
            ("categories", item.categories),
        ],
    )


def _quote_string(text: str) -> str:
    quote = '"' if "'" in text and '"' not in text else "'"
    if quote in text or "\\" in text or not is_printable(text):
        text = "".join(_escape_character(character, quote) for character in text)
    return f"{quote}{text}{quote}"


def _escape_character(character: str, quote: str) -> str:
    if character == quote:
        return f"\\{quote}"
    if character in _ESCAPES or is_printable(character):
        return _ESCAPES.get(character, character)
    code = ord(character)
    return f"\\x{code:02x}" if code < 1 << 8 else f"\\u{code:04x}" if code < 1 << 16 else f"\\U{code:08x}"
