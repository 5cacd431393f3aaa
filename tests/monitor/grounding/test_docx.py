import io

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from monitor.grounding.readers import read_blocks
from monitor.schema.errors import MonitorError


def test_a_word_document_keeps_its_headings_lists_and_tables():
    document, saved = docx.Document(), io.BytesIO()
    document.add_heading("Fee schedule", 0)
    document.add_heading("Overdrafts", 2)
    document.add_paragraph("The fee is ").add_run("$35 <each>.").bold = True
    document.add_paragraph("It is waived once a year.", "List Bullet")
    table = document.add_table(2, 2)
    for index, text in enumerate(["Account", "Fee", "Basic", "$5"]):
        table.cell(*divmod(index, 2)).text = text
    document.save(saved)
    assert [(block.text, block.level, block.header) for block in read_blocks(saved.getvalue(), ".DOCX")] == [
        ("Fee schedule", 1, ""),
        ("Overdrafts", 2, ""),
        ("The fee is $35 <each>.", 0, ""),
        ("It is waived once a year.", 0, ""),
        ("Account | Fee", 0, ""),
        ("Basic | $5", 0, "Account | Fee"),
    ]


def lines(document):
    document.save(saved := io.BytesIO())
    return [block.text for block in read_blocks(saved.getvalue(), ".docx")]


def run(text, style=""):
    return f'<w:r><w:rPr>{style}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


@pytest.mark.parametrize(
    ("runs", "shown"),
    [
        (run("$25 ", "<w:vanish/>") + run("$35"), "$35"),
        (run("$35", '<w:vanish w:val="0"/>'), "$35"),
        (run("$25 ", "<w:strike/>") + run("$35"), "$35"),
        (f'<w:fldSimple w:instr="REF fee">{run("$35")}</w:fldSimple>', "$35"),
        (run("$35") + "<w:r><w:cr/></w:r>" + run("2 times"), "$35 2 times"),
        (run("$35") + run("1", '<w:vertAlign w:val="superscript"/>'), "$35 1"),
        (run("due on the 1") + run("st", '<w:vertAlign w:val="superscript"/>'), "due on the 1st"),
    ],
)
def test_a_figure_is_read_as_it_stands_on_the_page(runs, shown):
    document = docx.Document()
    document.element.body.insert(0, parse_xml(f"<w:p {nsdecls('w')}>{run('The fee is ')}{runs}</w:p>"))
    assert lines(document) == [f"The fee is {shown}"]


def test_blank_and_merged_cells_leave_each_fee_in_its_column():
    document = docx.Document()
    table = document.add_table(3, 4)
    cells = ["Service", "Kind", "Basic", "Premium", "Wire", "In", "", "$5", "", "Out", "$25", ""]
    for index, text in enumerate(cells):
        table.cell(*divmod(index, 4)).text = text
    table.cell(1, 0).merge(table.cell(2, 0))
    assert lines(document)[1:] == ["Wire | In | – | $5", "Wire | Out | $25"]


def test_a_file_that_is_not_a_word_document_is_named():
    with pytest.raises(MonitorError, match=r"is not a \.docx file"):
        read_blocks(b"The fee is $35.", ".docx")
