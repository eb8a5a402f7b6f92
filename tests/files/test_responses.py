import io
import json
import zipfile

import numpy as np
import polars as pl
import pyreadstat
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from scalebank import files, irt, limits
from scalebank.contract.files import ResponseOptions
from scalebank.errors import TooLarge
from scalebank.irt.responses import MISSING, Long

CLEAN = "person,I1,I2,I3\n007,1,0,2\np2,0,,1\np3,1,1,0\n"
ROWS = [line.split(",") for line in CLEAN.splitlines()]
ANSWERS = {"007": {"I1": 1, "I2": 0, "I3": 2}, "p2": {"I1": 0, "I3": 1}, "p3": {"I1": 1, "I2": 1, "I3": 0}}
FRAME = pl.DataFrame([{"person": person, **answers} for person, answers in ANSWERS.items()])
LONG = "id,item,resp,rt\n" + "".join(
    f"{p},{i},{v},1.5\n" for p, row in ANSWERS.items() for i, v in row.items()
)


def examine(content, keys=None, known=(), **options):
    data = content.encode() if isinstance(content, str) else content
    return files.examine_responses(data, "f", ResponseOptions(**options), keys=keys or {}, known_items=known)


def answers(content, **options):
    responses = examine(content, **options).responses
    found = {responses.person(row): {} for row in range(len(responses))}
    for row, column, code in zip(*responses.cells.triples(), strict=True):
        found[responses.person(row)][responses.items[column]] = code
    return found


def problems(content, **options):
    return [(each.code, each.row, each.column) for each in examine(content, **options).preview.problems]


def workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        for name, (top, left, rows) in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate(rows, top):
                sheet.write_row(row, left, [int(cell) if cell in tuple("0129") else cell for cell in cells])
    return buffer.getvalue()


def with_formula(result):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        book.add_worksheet("notes").write_formula(0, 0, "=1/0", value="#DIV/0!")
        sheet = book.add_worksheet("data")
        for row, cells in enumerate(ROWS):
            sheet.write_row(row, 0, cells)
        sheet.write_formula(2, 2, "=A9", value=result)
    return buffer.getvalue()


def parquet(frame):
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    return buffer.getvalue()


SAME = {
    "clean": CLEAN,
    "no last newline": CLEAN.rstrip(),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": "person;I1;I2;I3\n007;1,0;0,0;2,0\np2;0,0;;1,0\np3;1,0;1,0;0,0\n",
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "titles": "Spring wave\nExported by us, today\n\n" + CLEAN,
    "padded title": "Spring wave,,,\n,,,\n" + CLEAN,
    "comment": "# one, two, three, four, five\n" + CLEAN,
    "blank rows": CLEAN.replace("\np2", "\n\n,,,\n \np2") + "\n,,,\n",
    "padding": CLEAN.replace(",", " ,\u00a0"),
    "padded quotes": "\n".join(", ".join(f'"{cell}"' for cell in row) for row in ROWS),
    "floats and NA": "Person ID,I1,I2,I3\n007,1.0,0.0,2.0\np2,0,NA,1\np3,TRUE,1,0\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("I3,", "I3"),
    "R's row names": CLEAN.replace("person", '""'),
    "R's row numbers too": '"",person,I1,I2,I3\n1,007,1,0,2\n2,p2,0,,1\n3,p3,1,1,0\n',
    "write.table": '"I1" "I2" "I3"\n"007" 1 0 2\n"p2" 0 NA 1\n"p3" 1 1 0\n',
    "other order": "I3,person,I1,I2\n2,007,1,0\n1,p2,0,\n0,p3,1,1\n",
    "form column": CLEAN.replace("\n", ",1\n").replace("I3,1", "I3,Form"),
    "long": LONG,
    "records": json.dumps(FRAME.to_dicts()),
    "lines": FRAME.write_ndjson(),
    "columns": json.dumps(FRAME.to_dict(as_series=False)),
    "request": json.dumps({"persons": [{"person": p, "responses": row} for p, row in ANSWERS.items()]}),
    "parquet": parquet(FRAME),
    "parquet of floats": parquet(FRAME.cast({"I2": pl.Float64}).fill_null(float("nan"))),
    "workbook": workbook(data=(0, 0, ROWS)),
    "workbook with notes": workbook(notes=(0, 0, [["Read me"], ["first"]]), data=(0, 0, ROWS)),
    "workbook with #N/A": with_formula("#N/A"),
    "remarks": CLEAN.replace("\n", ",ok\n").replace("I3,ok", "I3,Remarks"),
    "workbook with margins": workbook(empty=(0, 0, []), data=(2, 1, [["Spring"], [], *ROWS])),
}


@pytest.mark.parametrize("name", SAME)
def test_each_way_of_saving_gives_the_same_responses(name):
    assert answers(SAME[name]) == ANSWERS


def test_spss_missing_values_are_those_of_the_file_unless_declared_otherwise(tmp_path):
    frame = FRAME.fill_null(9).cast({"I2": pl.Float64}).to_dict(as_series=False)
    pyreadstat.write_sav(
        pl.DataFrame(frame), str(tmp_path / "f.sav"), missing_ranges={"I2": [{"lo": 8, "hi": 9}]}
    )
    data = (tmp_path / "f.sav").read_bytes()
    assert answers(data) == ANSWERS
    assert answers(data, omitted="9")["p2"]["I2"] == 0
    assert problems(data[:-20])[0][0] == "damaged_file"


def test_quotes_inside_a_cell_are_its_text():
    text = 'person,I1\n12" ruler,1\nsay "a" now,0\n "x, ""y"" " ,1\n'
    assert list(answers(text)) == ['12" ruler', 'say "a" now', 'x, "y"']
    assert problems('person,I1\na "b,c" d,1\n') == [("ragged_row", 2, None)]


def test_another_encoding_is_named_not_guessed():
    text = CLEAN.replace("p2", "Zoë")
    for encoding in ("cp1252", "utf-16", "utf-16-le"):
        with pytest.raises(irt.Refusal, match="`encoding`"):
            answers(text.encode(encoding))
        assert "Zoë" in answers(text.encode(encoding), encoding=encoding)


REFUSED = {
    "duplicate_column": [CLEAN.replace("I2", "I1"), CLEAN.replace("I2", "i1 "), '[{"I1": 1, "I1": 0}]'],
    "ragged_row": [CLEAN.replace("0,,1", "0,1"), CLEAN.replace("0,,1", "0,,1,1")],
    "truncated_file": [CLEAN[:-3]],
    "unbalanced_quotes": [CLEAN.replace("p2", '"p2'), CLEAN.replace("p2", '"p"2')],
    "duplicate_person": [CLEAN.replace("p3", "p2 ")],
    "duplicate_response": [LONG + "p2,I1,1,2\n"],
    "missing_identifier": [CLEAN.replace("p3", ""), LONG + "p2,,1,2\n"],
    "similar_identifiers": [LONG + "p9,i1,1,2\n", "group,I1\nA,1\na,0\n"],
    "invalid_response": [
        CLEAN.replace("0,,1", f"0,{cell},1") for cell in ("x", "0.5", "70000", "inf", "1e999")
    ],
    "undeclared_code": [CLEAN.replace("0,,1", f"0,{code},1") for code in (9, 99, -99)],
    "doubtful_column": [
        CLEAN.replace("I3", name) for name in ("Sex", "school_id", "total", "final weight", "id")
    ],
    "unscored_column": ["I1,I2\nA,1\nB,0\nC,1\n"],
    "unnamed_column": [CLEAN.replace("I2", ""), CLEAN.replace("I3", "")],
    "missing_header": ["1,0,1\n0,1,1\n"],
    "misplaced_header": ["Who,,What,How\n" + LONG],
    "not_a_person": [CLEAN + "Total,2,1,3\n"],
    "invalid_weight": ["weight,I1\n1,1\n,0\n", "weight,I1\n1,1\n-2,0\n", "weight\tI1\n1,234\t1\n987.5\t0\n"],
    "inconsistent_person": ["id,item,resp,group\n1,a,1,x\n1,b,0,y\n"],
    "missing_column": ["who,item,resp\n1,a,1\n"],
    "empty_file": ["", "\n\n", "person,I1\n", "[]", workbook(data=(0, 0, []))],
    "invalid_json": [SAME["records"][:-9]],
    "damaged_file": [SAME["workbook"][:-99], SAME["parquet"][:-99]],
    "failed_formula": [with_formula("#DIV/0!")],
    "sheet_needed": [workbook(one=(0, 0, ROWS), two=(0, 0, ROWS))],
    "unsupported_format": [b"\xd0\xcf\x11\xe0", "[[1, 0]]"],
}


@pytest.mark.parametrize(
    ("code", "content"),
    [(code, each) for code in REFUSED for each in REFUSED[code]],
    ids=lambda v: str(v)[:24],
)
def test_a_faulty_file_is_refused_alike_by_reader_and_preview(code, content):
    reading = examine(content)
    with pytest.raises(irt.Refusal) as refusal:
        _ = reading.responses
    assert refusal.value.code == reading.preview.problems[0].code == code


def test_the_preview_lists_every_problem_by_the_files_own_row():
    text = "Title\n\nperson,I1,I2\na,1,x\n\nb,0\na,99,1\nc,0,0\nd,99,1\n"
    assert sorted(problems(text), key=lambda problem: problem[1]) == [
        ("invalid_response", 4, "I2"),
        ("ragged_row", 6, None),
        ("duplicate_person", 7, "person"),
        ("undeclared_code", 7, "I1"),
        ("undeclared_code", 9, "I1"),
    ]
    rows = [*ROWS, ["p4", "x", "1", "1"]]
    assert problems(workbook(data=(3, 2, rows))) == [("invalid_response", 8, "I1")]
    assert problems(LONG + "\np9,I2,99,1\n") == [("undeclared_code", 11, "resp")]


def test_many_problems_are_counted_but_not_all_listed():
    preview = examine("a,b\n1,1\n" + "x,0\n" * 5000 + "0,y\n").preview
    assert (preview.problem_count, len(preview.problems), preview.problems[-1].column) == (5001, 101, "b")


def test_the_preview_says_how_the_file_was_read():
    text = "Who,Land,W,age,I1\na,DE,2,31,1\nb,AT,1.5,40,0\nc,DE,1,22,\n"
    named = {"person_column": "who", "group_column": "Land", "weight_column": "W", "ignore": "age"}
    preview = examine(text, **named).preview
    assert [column.role for column in preview.columns] == ["person", "group", "weight", "ignored", "item"]
    assert (preview.format, preview.layout, preview.persons, preview.responses) == ("csv", "wide", 3, 2)
    assert [(group.group, group.persons) for group in preview.groups] == [("DE", 2), ("AT", 1)]
    germany = examine(text, only_group="DE", **named).responses
    assert (germany.persons, germany.weights.tolist()) == (["a", "c"], [2, 1])
    assert problems(text, only_group="FR", **named)[0][0] == "unknown_group"


def test_an_identifier_or_weight_with_an_unusual_name_is_no_item():
    text = "x1,x2,I1\n" + "".join(f"{n + 1},{1 + n / 7},{n % 2}\n" for n in range(200))
    assert problems(text) == [("doubtful_column", None, "x1"), ("doubtful_column", None, "x2")]
    assert problems("X,I1\n" + "".join(f"{n + 1},{n % 2}\n" for n in range(30))) == [
        ("doubtful_column", None, "X")
    ]


NUMBERED = [f"M{n:02}" for n in range(1, 11)]


def beside(names, extra):
    """Items coded 0 and 1, and more columns that each run through their codes."""
    columns = dict.fromkeys(names, (0, 1)) | extra
    rows = [[str(codes[row % len(codes)]) for codes in columns.values()] for row in range(40)]
    return "\n".join(map(",".join, [list(columns), *rows]))


@pytest.mark.parametrize(
    ("items", "name", "codes"),
    [
        (NUMBERED, "Schulform", (1, 2, 3)),
        (NUMBERED, "Migration", (0, 1)),
        (NUMBERED, "v17", (1, 2)),
        (["sad", "tired", "tense", "alone"], "Schulform", (1, 2, 3)),
    ],
)
def test_a_covariate_with_few_values_does_not_pass_as_an_item(items, name, codes):
    text = beside(items, {name: codes})
    assert problems(text) == problems(text, known=items) == [("doubtful_column", None, name)]
    assert (
        problems(text, items_named=name) == problems(text, known=[name]) == problems(text, ignore=name) == []
    )


@pytest.mark.parametrize(
    "extra",
    [
        {"Essay": (1, 2, 3, 4), "Task B": (0, 1, 2)},
        {"CR1": (0, 1, 2, 3)},
        {"R1": (1, 2, 3), "R2": (1, 2, 3)},
        {"M11a": (0, 1, 2), "M12": (1, 2, 3)},
    ],
)
def test_a_mixed_format_test_is_read_without_fuss(extra):
    preview = examine(beside(NUMBERED, extra)).preview
    assert (preview.items, preview.problems, preview.notes) == ([*NUMBERED, *extra], [], [])


def test_a_known_item_is_an_item_whatever_its_name():
    text = "person,weight,age\na,1,0\n"
    assert answers(text, known=["weight", "age"]) == answers(text, items_named="weight,age")


def test_a_near_match_of_a_known_item_is_named():
    assert answers("person,Item1 \na,1\n", known=["Item1"]) == {"a": {"Item1": 1}}
    with pytest.raises(irt.Refusal, match=r"'item1'.*'Item1'"):
        answers("person,item1 \na,1\n", known=["Item1"])


def test_empty_rows_keep_their_place_where_rows_are_the_identity():
    assert answers("I1,I2\n1,0\n,\n0,1\n,\n") == {"1": {"I1": 1, "I2": 0}, "2": {}, "3": {"I1": 0, "I2": 1}}
    assert answers(CLEAN + "p4,,,\n")["p4"] == {}


def test_kinds_of_missing_are_declared_apart():
    text = "I1,I2,I3,I4\n9,8,7,-99\n1,1,1,1\n"
    codes = {"omitted": "9", "not_reached": "8", "not_presented": "7", "missing": "-99,99"}
    assert answers(text, **codes)["1"] == {"I1": 0}
    assert answers(text, **codes, omitted_as="missing", not_reached_as="wrong")["1"] == {"I2": 0}


def test_an_omitted_rating_takes_the_lowest_code_and_makes_no_category_0():
    assert answers("a,b\n1,2\n3,1\n9,3\n2,2\n", omitted="9")["3"] == {"a": 1, "b": 3}
    mixed = "a,b\n1,0\n2,1\n9,1\n"
    assert problems(mixed, omitted="9")[0][0] == "lowest_code_unknown"
    assert answers(mixed, omitted="9", known=[irt.Design("a", first_code=0)])["3"]["a"] == 0


def test_raw_answers_are_scored_by_key():
    keys = {"a": "B", "b": "A|C"}
    assert answers("a,b,c\nB,c,2\n b ,D,0\nA,,1\n", keys=keys) == {
        "1": {"a": 1, "b": 1, "c": 2},
        "2": {"a": 1, "b": 0, "c": 0},
        "3": {"a": 0, "c": 1},
    }
    assert answers("a\n3\n1\n4\n", keys={"a": "3"}) == {"1": {"a": 1}, "2": {"a": 0}, "3": {"a": 0}}
    assert problems("a,b\nB,9\n*,A\n", keys=keys) == [
        ("invalid_response", 3, "a"),
        ("invalid_response", 2, "b"),
    ]
    assert problems("a\n3\n9\n", keys={"a": "3"}) == [("invalid_response", 3, "a")]


def test_scores_are_not_scored_again():
    for key in ("B", "3"):
        assert answers("a\n1\n0\n", keys={"a": key}) == {"1": {"a": 1}, "2": {"a": 0}}
    assert problems("a\n1\n0\n", keys={"a": "0"})[0][0] == "answers_unclear"
    assert answers("a\n1\n0\n", keys={"a": "0"}, answers="raw") == {"1": {"a": 0}, "2": {"a": 1}}


def test_sparse_long_data_stay_sparse():
    text = "id,item,resp\n" + "".join(f"{n // 2},i{n % 400},{n // 400 % 2}\n" for n in range(4000))
    cells = examine(text).responses.cells
    assert isinstance(cells, Long)
    assert cells.codes.size == 4000


def test_limits_apply_after_expansion(monkeypatch):
    with pytest.raises(TooLarge, match="cells"):
        examine(workbook(data=(0, 0, ROWS), far=(1_000_000, 16_000, [["x"]])))
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/workbook.xml", " " * 200_000)
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 100_000)
    repeats = ["x" * 1000] * 200
    for data in (buffer.getvalue(), parquet(pl.DataFrame({"a": repeats})), workbook(data=(0, 0, [repeats]))):
        with pytest.raises(TooLarge, match="unpacked"):
            examine(data)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.sampled_from([CLEAN, LONG, SAME["request"]]), st.data())
def test_a_damaged_file_gives_responses_or_a_refusal(text, data):
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(text)))
        text = (
            text[:at]
            + data.draw(st.text(',;"\n\t 01x#{[', max_size=3))
            + text[at + data.draw(st.integers(0, 9)) :]
        )
    reading = examine(text)
    assert isinstance(reading.outcome, irt.Refusal) == bool(reading.preview.problems)
    if not reading.preview.problems:
        assert np.count_nonzero(reading.responses.cells.codes != MISSING) == reading.preview.responses


def test_an_item_that_nobody_rated_lowest_is_no_covariate():
    ratings = dict.fromkeys(["anxious", "sad", "tense"], (0, 1, 2, 3, 4)) | {"tired": (1, 2, 3, 4)}
    assert problems(beside([], ratings)) == []
    assert problems(beside(["add1", "add2", "sub1", "sub2", "fractions", "decimals"], {})) == []
