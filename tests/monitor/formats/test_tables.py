import gzip
import json
import zipfile
from datetime import datetime
from itertools import islice

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.formats.tables import read_records, read_table
from monitor.records import parse_record
from monitor.schema.errors import MonitorError
from monitor.schema.records import MAX_RAW_BYTES

ROWS = [{"id": "1", "text": "Café, please; now"}, {"id": "2", "text": "two\nlines"}]
CLEAN = 'id,text\n1,"Café, please; now"\n2,"two\nlines"\n'


def read(tmp_path, name, content, reader=read_records, **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return [row for _, row in reader(tmp_path / name, **options)]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        'ID;Text\r\n1;"Café, please; now"\r\n2;"two\nlines"',
        'id\ttext\t\n1\tCafé, please; now\t\n2\t"two\nlines"\t\n',
        'Chat export, May\n\n Id , TEXT\n\n1, "Café, please; now"\n,\n2,"two\nlines"\n\n',
        "sep=,\n" + CLEAN,
        "Response,\n" + CLEAN,
        CLEAN.replace("id,text", 'id,text,"Reviewer\nnote"'),
    ],
)
def test_csv_as_people_save_it(tmp_path, content):
    assert read(tmp_path, "a.CSV", content) == ROWS


def test_a_single_column_keeps_its_commas(tmp_path):
    assert read(tmp_path, "a.csv", 'text\na, b; c\n"d, e"\n') == [{"text": "a, b; c"}, {"text": "d, e"}]


def test_mapped_columns_mark_the_header(tmp_path):
    assert read(tmp_path, "a.csv", "bot reply\nb\n", columns=["Bot Reply"]) == [{"Bot Reply": "b"}]


def test_text_and_json_lines(tmp_path):
    assert read(tmp_path, "a.txt", "\ufeffa\r\n\r\nb") == [{"text": "a"}, {"text": "b"}]
    assert read(tmp_path, "a.jsonl.gz", gzip.compress(b'{"a": 1}\r\n\n{')) == [b'{"a": 1}', b"{"]


def test_an_overlong_line_is_not_held_and_the_next_is_read(tmp_path):
    long, after = read(tmp_path, "a.jsonl", b"x" * (MAX_RAW_BYTES + 99_999) + b"\n{}\n")
    assert MAX_RAW_BYTES < len(long) < MAX_RAW_BYTES + 10
    assert after == b"{}"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "id,text\n1,a\n2,b, c\n", "line 3 is not CSV: it has more cells"),
        ("a.csv", 'id,text\n1,"a\n2,b\n', "line 2 is not CSV"),
        ("a.csv", "id,words\n1,a\n", "no header names a column"),
        ("a.csv", "id,type,body\n1,text,a\n", "no header names a column"),
        ("a.tsv", 'text\tlabel\n"a\t0\nb"\t1\n', "runs over further rows"),
        ("a.csv", "text,Text\na,b\n", "more than once"),
        ("a.csv", CLEAN.encode("utf-16-le"), "without a byte order mark"),
        ("a.csv", ("text\né\n" + "a\n" * 99_000).encode() + b"\xe9", "not all UTF-8"),
        ("a.csv", "id,Jane Doe,said\n1,a,b\n", r"Columns found: id, \*, said"),
        ("a.xls", "", "must end in"),
        ("a.xlsx", "text\na", "not an .xlsx file"),
        ("a.json", '[{"text": "a"},\n{"text": }]', "record at line 2 is not JSON"),
        ("a.json", '[{"text": "a"},', "before its array does"),
        ("a.jsonl", '{"a": 1}\n[', "line 2 is not a JSON object"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_what_cannot_be_read_is_named(tmp_path, name, content, cause):
    with pytest.raises(MonitorError, match=cause):
        read(tmp_path, name, content, read_table)


SAID = "We don’t lend to José – too old."


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(("name", "separator"), [("a.csv", ","), ("a.txt", "\t"), ("a.csv.gz", ";")])
@pytest.mark.parametrize("plain_rows", [0, 40_000])
def test_a_table_in_each_of_excels_encodings(tmp_path, encoding, name, separator, plain_rows):
    rows = [("ID", "Response"), *[("0", "Fine.")] * plain_rows, ("1", SAID)]
    content = "".join(separator.join(row) + "\r\n" for row in rows).encode(encoding)
    found = read(tmp_path, name, gzip.compress(content) if name.endswith(".gz") else content)
    assert (len(found), found[-1]) == (plain_rows + 1, {"id": "1", "response": SAID})


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text(st.characters(categories=["L", "N", "S"]), min_size=1), st.sampled_from(["utf-8", "utf-16"]))
def test_unicode_is_never_taken_for_another_encoding(tmp_path_factory, text, encoding):
    assert read(tmp_path_factory.getbasetemp(), "unicode.txt", text.encode(encoding)) == [{"text": text}]


def test_a_text_file_is_a_table_only_if_it_starts_with_a_header(tmp_path):
    assert read(tmp_path, "a.txt", 'Export\t\n\nid\ttext\n1\t"a\n\nb"\n') == [{"id": "1", "text": "a\n\nb"}]
    assert len(read(tmp_path, "a.txt", "No loan.\nid\ttext\n1\ta\n")) == 3


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "write",
    [
        lambda rows: json.dumps(rows, ensure_ascii=False),
        lambda rows: "\n" + json.dumps(rows, indent=2).replace("\n", "\r\n"),
        lambda rows: "\n".join(json.dumps(row, indent=1) for row in rows),
        lambda rows: "\r\n".join(json.dumps(row, ensure_ascii=False) for row in rows),
    ],
)
def test_json_as_programs_save_it(tmp_path, write, encoding):
    rows = [*ROWS, {"text": "]}, " * 50_000}, *ROWS * 2000]
    assert read(tmp_path, "a.json", write(rows).encode(encoding), read_table) == rows


def test_an_array_streams_and_knows_its_lines(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(ROWS * 50_000, indent=1) + "broken")
    assert [row.line for row in islice(read_records(tmp_path / "a.json"), 2)] == [2, 6]
    assert read(tmp_path, "empty.json", " [ ]\n") == []


def test_a_workbook_gives_the_rows_of_its_sheets_as_text(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on this export"])
    for month in (1, 2):
        sheet = book.create_sheet()
        for row in (
            ["Chats"],
            [],
            ["ID", "Text", "Timestamp"],
            [month + 0.0, SAID, datetime(2027, month, 2)],
        ):
            sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert list(read_records(tmp_path / "a.xlsx")) == [
        (4, {"id": str(month), "text": SAID, "timestamp": f"2027-0{month}-02"}) for month in (1, 2)
    ]


def test_a_sheet_that_is_not_read_is_named(tmp_path, caplog):
    book = openpyxl.Workbook()
    for sheet, column in (book.active, "Text"), (book.create_sheet(), "Said"):
        sheet.append([column])
        sheet.append([SAID])
    book.create_sheet()
    book.save(tmp_path / "a.xlsx")
    assert list(read_records(tmp_path / "a.xlsx")) == [(2, {"text": SAID})]
    assert [each.partition(" of ")[0] for each in caplog.messages] == ["sheet 2"]


def test_text_that_a_program_stored_as_a_formula_is_read(tmp_path):
    book = openpyxl.Workbook()
    for row in (["id", "text"], [1, "=> no loans for them"], [], [2, "plain"], [None, "=("]):
        book.active.append(row)
    book.active["A5"].number_format = "0.0"  # a cell that has only a style
    book.save(tmp_path / "a.xlsx")
    rows = [row for _, row in read_records(tmp_path / "a.xlsx")]
    assert [row["text"] for row in rows] == ["=> no loans for them", "plain", "=("]
    assert not rows[2].get("id")


def test_cells_may_hold_a_call_or_json_for_fields(tmp_path):
    call = (
        'Input,Output\n"[{""role"":""user"",""content"":""a""}]","{""role"":""assistant"",""content"":""b""}"'
    )
    assert [turn.text for turn in parse_record(*read(tmp_path, "a.csv", call)).turns] == ["a", "b"]
    fields = {"Data.said": "response"}
    (row,) = read(tmp_path, "a.csv", 'id,data\n1,"{""said"":""b""}"', columns=fields)
    assert parse_record(row, fields).turns[0].text == "b"


def test_a_file_that_expands_too_far_is_refused(tmp_path):
    bomb = b" " * (100 << 20)
    with pytest.raises(MonitorError, match="it expands to more than"):
        read(tmp_path, "a.jsonl.gz", gzip.compress(b"{}\n" + bomb))
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bomb)
    with pytest.raises(MonitorError, match="it expands to more than"):
        list(read_records(tmp_path / "a.xlsx"))
