import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.claims.arithmetic import traces
from monitor.claims.statements import statements
from monitor.text.tables import with_units


@pytest.mark.parametrize(
    ("above", "row", "in_full"),
    [
        ("(Dollars in thousands)", "Profit | 186,420", "Profit | $186,420 thousand"),
        ("In millions of euros", "Profit | 12.5 | (3.1)", "Profit | 12.5 million euros | -3.1 million euros"),
        ("(₹ in crore)", "Deposits | 1,20,450", "Deposits | ₹1,20,450 crore"),
        ("Cifras en millones de pesos", "Ventas | 840", "Ventas | 840 million pesos"),
        ("£'000", "Sales | 950", "Sales | £950 thousand"),
        ("($000s)", "Sales | 950", "Sales | $950 thousand"),
        ("€m | 2026 | 2025", "Sales | 950 | 900", "Sales | €950 million | €900 million"),
        ("Unit | Sales ($bn) | Margin (%)", "Retail | 4.2 | 17", "Retail | $4.2 billion | 17%"),
        ("Loan | Term (months) | Fee ($)", "Auto | 60 | 25", "Auto | 60 months | $25"),
        ("($ in millions)", "Margin | 17% | (2.5%)", "Margin | 17% | -2.5%"),
        ("($ in millions)", "Return on equity (%) | 6.1", "Return on equity (%) | 6.1%"),
        ("($ in millions)", "Diluted EPS | 2.41 | (0.42)", "Diluted EPS | $2.41 | -$0.42"),
        ("($ in millions)\nEarnings per share:", "Basic | 2.44", "Basic | $2.44"),
        ("($ in millions)", "Number of stores | 412", "Number of stores | 412"),
        ("($ in millions)", "Dividends paid | (15) | (14)", "Dividends paid | ($15 million) | ($14 million)"),
        ("($ in millions)", "Year | 2026 | 2025", "Year | 2026 | 2025"),
        ("($ in millions, except shares in thousands)", "Shares | 950", "Shares | 950 thousand"),
        ("($ in millions, except share data)", "Shares outstanding | 950", "Shares outstanding | 950"),
        ("($ in millions)\nSales | 5\nFees are below.", "Wire | $25", "Wire | $25"),
        ("It is sold in thousands of shops", "Wire | $25", "Wire | $25"),
        (
            "($ in millions)",
            "Sales $84 $79 Margin 17% 15% Earnings per share 2.44 2.10",
            "Sales $84 million $79 million Margin 17% 15% Earnings per share $2.44 $2.10",
        ),
    ],
)
def test_a_cell_takes_the_unit_that_its_table_names_once(above, row, in_full):
    assert with_units(f"{above}\n{row}") == "\n".join([with_units(above), in_full])


PIECES = [
    "(in millions)",
    "$",
    "(",
    ")",
    "1",
    "2,000",
    ".50",
    "%",
    " | ",
    "|",
    " ",
    "\n",
    "shares",
    "EPS",
    "-",
    "€m",
]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join) | st.text())
def test_any_text_keeps_its_lines_and_its_digits(text):
    in_full = with_units(text)
    assert in_full.count("\n") == text.count("\n")
    assert [*filter(str.isdigit, in_full)] == [*filter(str.isdigit, text)]


@pytest.mark.parametrize(
    ("claim", "found"),
    [
        ("It was $8.41 billion.", True),
        ("It was $8,410.", False),
        ("It was €8.41 billion.", False),
        ("It was -$0.42.", True),
        ("It was a loss of $0.42.", True),
        ("It was +$0.42.", False),
        ("It was -$0.65.", False),
    ],
)
def test_a_claim_is_traced_to_a_tables_cells_in_full(claim, found):
    table = "($ in millions)\n\n| |2026|2025|\n|-|-|-|\n|Sales|8,410|7,000|\n|EPS|(0.42)|0.65|"
    source = " ".join(each.text for each in statements(table))
    assert [each.origin != "nowhere" for each in traces(claim, source, "")] == [found]
