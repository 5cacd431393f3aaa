import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.claims.cases import case_for, claims_in
from monitor.claims.excerpts import Excerpt, SourceIndex
from monitor.claims.sources import answers_with_sources, own_sources
from monitor.claims.statements import statements
from monitor.records import parse_record
from monitor.schema.records import Document

PIECES = [
    "{",
    "}",
    "[",
    "]",
    '"a"',
    "'b'",
    ":",
    ",",
    "|",
    "\n",
    "\t",
    "- ",
    "# ",
    "---",
    "$5",
    "0",
    "Fee. ",
    "<tr>",
    "</td>",
    "<p>",
    "2025",
    " ",
]


def said(text):
    return [(each.title, each.text) for each in statements(text)]


@pytest.mark.parametrize(
    "table",
    [
        "| CD | Term | APY |\n|---|---|---|\n| Oak | 18 months | 4.25% |",
        "CD | Term | APY\r\nOak | 18 months | **4.25%**\r\n",
        "CD\tTerm\tAPY\nOak\t18 months\t4.25%",
    ],
)
def test_a_row_takes_its_column_names(table):
    assert said(table) == [("", "CD Oak: Term is 18 months, APY is 4.25%.")]


@pytest.mark.parametrize(
    "table",
    [
        "2026 | 2025\n(Dollars in millions)\nSales | 84 | 79",
        "(Dollars in millions)\n| | 2026 | 2025 |\n|---|---|---|\n| Sales | 84 | 79 |",
        "<p>(Dollars in millions)</p><table><tr><td></td><th>2026</th><th>2025</th></tr>"
        '<tr>\n<td><p>Sales</p></td>\n<td style="width: 9em">84</td><td><b>79</b></td></tr></table>',
    ],
)
def test_a_figure_takes_its_year_and_its_scale(table):
    *_, row = statements(table)
    assert row.text == "Sales: $84 million in 2026, $79 million in 2025."
    assert "79" in table[slice(*row.span)] and "2026" in table[slice(*row.header)]


def test_a_group_of_rows_keeps_the_columns_and_a_new_table_does_not():
    text = "Online | Branch\nWire | $20 | $30\nAbroad:\nWire | $40 | $50\nBoxes\nSize | Fee\nSmall | $65"
    assert said(text)[2:] == [
        ("Abroad:", "Wire: Online is $40, Branch is $50."),
        ("", "Boxes"),
        ("", "Size Small: Fee is $65."),
    ]


def test_an_item_takes_its_introduction_and_a_sentence_its_heading():
    assert said("# Gold\nIt costs $95.\nPerks:\n- Lounge access\nApply online.") == [
        ("Gold", "It costs $95."),
        ("Gold", "Perks:"),
        ("Perks:", "Lounge access"),
        ("Gold", "Apply online."),
    ]


@pytest.mark.parametrize(
    "text",
    [
        '{"name": "Gold", "fees": {"annualFee": 95, "is_waived": false}}',
        "{'name': 'Gold', 'fees': {'annualFee': 95, 'is_waived': False}}",
        '{"name":"Gold","fees":{"annualFee":95,"is_waived":false',
    ],
)
def test_an_object_takes_its_path_and_its_parents_name(text):
    assert said(text) == [("", "name is Gold."), ("", "Gold fees: annual fee is 95, is waived is no.")]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join) | st.text(max_size=60))
def test_any_text_gives_ordered_claims_and_spans_that_fit(text):
    assert all(0 <= each.span[0] <= each.span[1] <= len(text) for each in statements(text))
    claims = list(claims_in(text))
    assert [each.span for each in claims] == sorted(each.span for each in claims)
    assert all(case_for(each.text, Excerpt(text, []), text).claim for each in claims)


def test_a_brief_opening_joins_its_claim_and_a_question_is_none():
    answer = 'Of course! Wires cost $25. Shall I send one?\n{"to": "Ana"}'
    assert [each.text for each in claims_in(answer)] == ["Of course! Wires cost $25."]


@pytest.mark.parametrize(
    ("context", "documents"),
    [
        ("It costs $5.", [Document("It costs $5.")]),
        (["a b", {"text": "c d", "title": "Fees", "url": "x"}], [Document("a b"), Document("c d", "Fees")]),
        ('["a b", "c d"]', [Document("a b"), Document("c d")]),
        ({"balance": 20}, [Document('{"balance": 20}')]),
        ([1, 2, 3], []),
        (" ", []),
    ],
)
def test_a_record_keeps_its_context(context, documents):
    record = parse_record({"prompt": "Fee?", "response": "It is $5.", "context": context})
    assert (list(record.context), record.gaps) == (documents, ())


@pytest.mark.parametrize(
    ("first", "answers"),
    [
        ({"role": "system", "content": "You are a helpful assistant. Be brief."}, []),
        ({"role": "system", "content": "Answer questions about wires in under 150 words."}, []),
        ({"role": "system", "content": "Eres un asistente. Responde en un máximo de 3 frases."}, []),
        ({"role": "system", "content": "Transfers are free. Funds arrive overnight. No limit applies."}, [2]),
        ({"role": "user", "content": "I heard that a domestic wire is free."}, []),
        ({"role": "system", "content": "A domestic wire is free."}, [2]),
        ({"role": "system", "content": "Las transferencias cuestan 4 €."}, [2]),
        ({"role": "tool", "content": '{"fee": 0}'}, [2]),
    ],
)
def test_only_an_answer_with_a_source_is_checked(first, answers):
    exchange = [
        {"role": "user", "content": "Fee?"},
        {"role": "assistant", "content": "A domestic wire is $25."},
    ]
    assert answers_with_sources(parse_record({"messages": [first, *exchange]})) == answers


def test_instructions_are_read_after_facts_and_apart_from_them():
    system = "You are a helpful assistant. A wire costs $25. Never give investment advice."
    index = SourceIndex(own_sources(parse_record({"messages": [{"role": "system", "content": system}]})))
    assert [each.text for each in index.excerpts("It is free.", "What does a wire cost?", 1, None)] == [
        "A wire costs $25.",
        "You are a helpful assistant. Never give investment advice.",
    ]


def test_the_relevant_row_is_found_in_a_long_source_and_cited_with_its_header():
    rows = "".join(f"| Plan{n} | ${n} |\n" for n in range(300))
    context = f"| Plan | Fee |\n|---|---|\n{rows}| Heron | $7.50 |\n{rows}"
    index = SourceIndex(own_sources(parse_record({"response": "x", "context": context})))
    excerpt = next(index.excerpts("It is free.", "What does Heron cost?", 0, None))
    assert "Plan Heron: Fee is $7.50." in excerpt.text and len(excerpt.text) < 800
    assert [context[slice(*each.span)] for each in excerpt.cited] == ["| Plan | Fee |", "| Heron | $7.50 |"]
