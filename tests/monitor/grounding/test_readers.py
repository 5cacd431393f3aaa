from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.grounding.chunking import LONGEST, chunks
from monitor.grounding.readers import READERS, read_blocks
from monitor.grounding.readers.blocks import Block
from monitor.schema.errors import MonitorError

FIXTURES = Path(__file__).parents[2] / "fixtures"


def read(text, suffix, encoding="utf-8"):
    return [(chunk.headings, chunk.text) for chunk in chunks(read_blocks(text.encode(encoding), suffix))]


@pytest.mark.parametrize(("ending", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r", "utf-8")])
def test_markdown_keeps_its_headings(ending, encoding):
    text = "---\nlayout: page\n---\n# Fees\n## Wires\nA wire costs\n**€25**.\n\n## Checks\n- Free\n- Fast\n"
    assert read(text.replace("\n", ending), ".md", encoding) == [
        ("Fees > Wires", "A wire costs €25."),
        ("Fees > Checks", "Free\nFast"),
    ]


def test_a_filing_gets_sections_from_bold_lines_and_hides_its_xbrl():
    page = """<html><head><title>x</title><script>var a</script></head><body>
    <div style="display:none"><ix:header>dei:Secret</ix:header></div><!-- made by a program -->
    <table><tr><td><b>Item 7.</b></td><td><b>Results</b></td></tr></table>
    <div><span style="font-weight:700">Sales</span></div>
    <div>Sales <b>rose</b> by <ix:nonFraction>2</ix:nonFraction>%.</div>
    <table><tr><td></td><td>2024</td><td>2023</td></tr>
    <tr><td>Total</td><td>$</td><td>391</td><td>$</td><td>383</td></tr></table></body></html>"""
    assert read(page, ".htm") == [
        ("Item 7. Results > Sales", "Sales rose by 2%.\n2024 | 2023\nTotal | $391 | $383")
    ]


@pytest.mark.parametrize(
    ("table", "text"),
    [
        (["Fee,Basic,Premium", "Wire,,$5"], "Fee | Basic | Premium\nWire | – | $5"),
        ([",Basic,Premium", "Wire,,$5"], "Basic | Premium\nWire | – | $5"),
        ([",2024,,2023,", "Sales,$,9,$,8", "Costs,,7,,6"], "2024 | 2023\nSales | $9 | $8\nCosts | 7 | 6"),
    ],
)
def test_a_blank_cell_keeps_its_column_unless_it_only_makes_space(table, text):
    rows = "".join(f"<tr><td>{row.replace(',', '</td><td>')}</td></tr>" for row in table)
    assert read(f"<table>{rows}</table>", ".html") == [("", text)]


@pytest.mark.parametrize(("meta", "encoding"), [("", "utf-8"), ('<meta charset="windows-1252">', "cp1252")])
def test_html_is_read_in_its_encoding(meta, encoding):
    assert read(f"{meta}<p>The café’s fee is €5.</p>", ".html", encoding) == [("", "The café’s fee is €5.")]


def test_every_chunk_of_a_long_table_names_the_columns():
    rows = "".join(f"| Service {n} | ${n} |\n" for n in range(200))
    found = read(f"| Service | Fee |\n|---|---|\n{rows}", ".md")
    assert len(found) > 2
    assert all(text.startswith("Service | Fee\nService ") for _, text in found)


def test_unclosed_tags_lose_nothing():
    assert "the end" in read("<div><font>word " * 2000 + "the end", ".html")[-1][1]


@pytest.mark.parametrize("unclosed", ["<font>", "<span>", "<div>", "<p><i>"])
def test_a_table_with_unclosed_tags_reads_as_the_clean_one(unclosed):
    def table(cell):
        return "<table>" + "".join(f"<tr>{cell % f'Fee {n}'}{cell % f'${n}'}" for n in range(1000))

    assert read(table(f"<td>{unclosed}%s"), ".html") == read(table("<td>%s</td>"), ".html")


@pytest.mark.parametrize("unit", ["<h2><font>a<p>b", "<table><tr><td><b>a<td>b", "<li><b>a<i></i> b"])
def test_deep_nesting_gives_each_word_once(unit):
    words = " ".join(block.text for block in read_blocks((unit * 3000).encode(), ".html")).split()
    assert words == ["a", "b"] * 3000


def test_hidden_rows_and_cells_are_not_read():
    hidden = ' style="display: none"'
    page = f"<table><tr><td>a<td{hidden}>x<td>b<tr{hidden}><td>y<tr><td>c<td>d<script>z</script></table>"
    assert read(page, ".html") == [("", "a | b\nc | d")]


def test_a_dense_pdf_page_is_read_row_by_row():
    blocks = read_blocks((FIXTURES / "dense-table.pdf").read_bytes(), ".pdf")
    cells = " ".join(block.text for block in blocks).split()
    assert (len(cells), cells[:3]) == (1500, ["0.00", "37.00", "74.00"])


def test_the_cfr_is_cited_by_section_and_paragraph():
    xml = """<CFRGRANULE><FDSYS><VOL>8</VOL></FDSYS><PART><HD SOURCE="HED">PART 9</HD>
    <CONTENTS><SECTNO>9.6</SECTNO><SUBJECT>Liability.</SUBJECT></CONTENTS>
    <SUBPART><HD SOURCE="HED">Subpart A</HD><SECTION><SECTNO>§ 9.6</SECTNO><SUBJECT>Liability.</SUBJECT>
    <P>(b) <E T="03">Limits.</E> At most <PRTPAGE P="2"/>$50.</P><P>(i) <E>Cards.</E> Also cards.</P>
    <P>(c) Notice is free.</P></SECTION>
    <APPENDIX><HD SOURCE="HED">Appendix A</HD><P>A form.</P></APPENDIX></SUBPART></PART></CFRGRANULE>"""
    assert read(xml, ".xml") == [
        (
            "PART 9 > Subpart A > § 9.6 Liability. > (b) Limits",
            "(b) Limits. At most $50.\n(i) Cards. Also cards.",
        ),
        ("PART 9 > Subpart A > § 9.6 Liability.", "(c) Notice is free."),
        ("PART 9 > Appendix A", "A form."),
    ]


def test_other_xml_is_cited_by_its_titles():
    xml = "<doc xmlns='urn:x'><a><title>Wires</title><b>Cost <i>$25</i>.</b></a><b>End.</b></doc>"
    assert read(xml, ".xml") == [("Wires", "Cost $25."), ("", "End.")]


def test_xml_cannot_pull_in_another_file(tmp_path):
    (other := tmp_path / "other").write_text("private")
    with pytest.raises(MonitorError, match="not well formed"):
        read(f'<!DOCTYPE a [<!ENTITY x SYSTEM "{other.as_uri()}">]><a>&x;</a>', ".xml")


def test_a_pdf_gives_headings_pages_and_plain_letters(tmp_path, make_pdf):
    first = [("Item 1 Deadlines", True), ("A report is \ufb01led on time.", False)]
    path = make_pdf(tmp_path / "a.pdf", first, [("Item 2 Fees", True), ("There are none.", False)])
    assert list(chunks(read_blocks(path.read_bytes(), ".PDF"))) == [
        ("Item 1 Deadlines", "A report is filed on time.", 1, True),
        ("Item 2 Fees", "There are none.", 2, True),
    ]


@pytest.mark.parametrize(
    ("data", "suffix", "cause"),
    [
        (b"caf\xe9", ".txt", "byte 3 is not UTF-8"),
        (b"<a>\n<b>", ".xml", "line 2"),
        (b"%PDF-1.4 and no more", ".pdf", "damaged"),
        ("fees".encode("utf-16-le"), ".txt", "not UTF-8"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", ".html", "binary"),
    ],
)
def test_an_unreadable_file_names_the_cause(data, suffix, cause):
    with pytest.raises(MonitorError, match=cause):
        read_blocks(data, suffix)


def test_terminal_escapes_are_dropped():
    assert read("a\x1b[31mb\x9b\x1b 👩\u200d🔧", ".txt") == [("", "ab 👩\u200d🔧")]


@given(st.binary(max_size=200), st.sampled_from(sorted(READERS)))
def test_any_bytes_give_chunks_or_a_clear_error(data, suffix):
    try:
        blocks = read_blocks(data, suffix)
    except MonitorError:
        return
    assert all(chunk.text for chunk in chunks(blocks))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 600), st.sampled_from([" ", ". "])), max_size=8))
def test_chunking_loses_no_word_and_keeps_the_limit(shapes):
    blocks = [
        Block(gap.join(f"Word{i}x{n}" for n in range(words % 4 if level else words)), level)
        for i, (level, words, gap) in enumerate(shapes)
    ]
    found = list(chunks(blocks))
    assert all(0 < len(chunk.text) <= LONGEST for chunk in found)
    kept = {word for chunk in found for word in f"{chunk.headings} {chunk.text}".split()}
    assert kept >= {word for block in blocks for word in block.text.split()}
