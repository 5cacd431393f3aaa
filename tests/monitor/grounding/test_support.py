"""Figures in documents, from the file's bytes to the list of those that an answer has no support for."""

import pytest

from monitor.grounding import Passage
from monitor.grounding.chunking import chunks
from monitor.grounding.readers import read_blocks
from monitor.grounding.support import unsupported_figures


def table(*rows):
    return f"<table>{''.join('<tr><td>' + '<td>'.join(row.split('|')) for row in rows)}</table>"


def titles(*lines):
    return "".join(f"<div><b>{line}</b></div>" for line in lines)


FILLER = [f"Other income of the division called number {n}|{n},111|{n},222" for n in range(1, 40)]
DOCUMENTS = {
    "caption": titles("INCOME STATEMENT", "(Dollars in thousands)", "(Unaudited)", "First half")
    + table("|2026|2025", "Sales|$412,730|$398,115", *FILLER, "Gross profit|186,420|171,905"),
    "units": table(
        "|Dec. 31, 2026|Dec. 31, 2025",
        "(Dollars in millions, except per share)||",
        "Revenue|$8,410|$7,955",
        "Operating margin|17%|15%",
        "Earnings per share, diluted|2.41|2.08",
        "Branches|1,200|1,150",
    ),
    "signs": table("|2026|2025", "Earnings (loss) per share|$|(0.42|)|$|0.65", "Return on equity|-3.5%|6.1%"),
    "rupees": table("|Limit", "Largest home loan|₹20 lakh"),
    "prose": "<p>You need a credit score of 680 and an age of 62. Sales fell 4%. A wire costs $25.</p>",
}


@pytest.mark.parametrize(
    ("document", "supported", "unsupported"),
    [
        ("caption", ["$186.4 million", "$412.73 million"], ["$168.4 million", "$186,420", "$412,730"]),
        (
            "units",
            ["$8.41 billion", "$2.41", "17%"],
            ["$17 million", "$31 million", "$8,410", "$2.41 million"],
        ),
        ("units", ["1,200 branches"], ["€8.41 billion"]),
        ("signs", ["-$0.42", "a loss of $0.42", "$0.65", "minus 3.5%"], ["-$0.65", "+3.5%", "$0.42"]),
        ("rupees", ["₹20 lakh", "Rs. 20,00,000", "2 million rupees"], ["₹90 lakh", "$2 million"]),
        ("prose", ["a score of 680", "at 62", "-4%", "USD 25", "C$25"], ["620", "+4%", "€25", "$680"]),
    ],
)
def test_a_figure_is_supported_only_with_its_scale_sign_and_currency(document, supported, unsupported):
    cut = chunks(read_blocks(f'<meta charset="utf-8">{DOCUMENTS[document]}'.encode(), ".html"))
    passages = [Passage(source="a", section=each.headings, text=each.text, score=1) for each in cut]
    listed = {each: unsupported_figures(f"It was {each}.", passages) for each in supported + unsupported}
    assert listed == {each: [] for each in supported} | {each: [each] for each in unsupported}
