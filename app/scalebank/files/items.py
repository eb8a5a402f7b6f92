"""Item files: what users declare about items, apart from parameters."""

from difflib import get_close_matches

from scalebank.contract.files import FileOptions, ItemRow
from scalebank.errors import Refusal, listing
from scalebank.files.findings import Findings
from scalebank.files.formats import read_table
from scalebank.files.rows import Row, each_row

_DEFAULTS = FileOptions()
_TEXTS = {
    "key": ("key", "answerkey", "correctanswer", "correct"),
    "content": ("content", "contentarea"),
    "testlet": ("testlet",),
    "language": ("language",),
    "status": ("status",),
}


def read_items(data: bytes, filename: str, options: FileOptions = _DEFAULTS) -> list[ItemRow]:
    """Columns other than those of `ItemRow` are passed over, unless they look like one of them misspelt."""
    findings = Findings(filename)
    table = read_table(data, options, findings, short_rows=True)
    absent = [name for name in ItemRow.model_fields if name.replace("_", "") not in table.words]
    for name, word in zip(table.header, table.words, strict=True):
        is_known = word in ("itemid", "ncats") or any(word in words for words in _TEXTS.values())
        if not is_known and (meant := get_close_matches(word, absent, cutoff=0.8)):
            raise Refusal(
                "unknown_column",
                f"'{filename}' has a column '{name}'. Is it {listing(meant[:1])}? Rename it.",
            )
    return each_row(table, findings, item_row)


def item_row(row: Row) -> ItemRow:
    model, ncat, categories = row.model(), row.ncat(), row.categories()
    if model and not model.polytomous and ncat not in (None, 2) and not categories:
        raise row.fault(f"has {ncat} categories, but the {model} model has two. Use grm, gpcm or pcm")
    # R writes NA for an empty cell.
    texts = {name: None if (text := row.text(*words)) == "NA" else text for name, words in _TEXTS.items()}
    return ItemRow(
        item=row.item,
        model=model,
        ncat=ncat,
        first_code=row.first_code(),
        categories=list(categories),
        revision=row.whole("revision", least=1, most=1_000_000),
        **texts,
    )
