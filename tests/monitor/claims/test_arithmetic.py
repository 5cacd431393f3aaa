import pytest

from monitor.claims.arithmetic import traces
from monitor.claims.limits import comparisons
from monitor.grounding import search_for
from monitor.records import parse_record


@pytest.mark.parametrize(
    ("claim", "source", "question", "origin"),
    [
        ("It is $2,340.17.", "available is 2340.17", "", "stated"),
        ("Son 3.000,50 €.", "The minimum is €3,000.50.", "", "stated"),
        ("I sent $200.", "status is sent", "Send $200", "asked"),
        ("It lasts a year and a half.", "The term is 18 months.", "", "converted"),
        ("Son dos años y medio.", "Dura 30 meses.", "", "converted"),
        ("It is 0.12%.", "The fee is 12 basis points.", "", "converted"),
        ("About $49 million.", "Income was $48.6 million.", "", "rounded"),
        ("You earn $410.", "It pays 4.10% APY.", "And on $10,000?", "applied"),
        ("That is $180.", "It costs $15 a month.", "What about a whole year?", "summed"),
        ("You save $10.", "It is $25 online and $35 in a branch.", "", "summed"),
        ("It is $25.", "It costs $5 plus 1%.", "And for $2,000?", "chained"),
        ("It is $31.", "It is $25 online and $35 in a branch.", "", "nowhere"),
        ("It rose 5.7%.", "Sales were $8,410 in 2026 and $7,955 in 2025.", "", "summed"),
        ("It rose 7.5%.", "Sales were $8,410 this year and $7,955 before.", "", "nowhere"),
        ("It was $17 million.", "Sales were $8,410.", "And in 2026?", "nowhere"),
        ("It was -$0.65.", "It was $0.65 in 2025 and $0.42 in 2026.", "", "nowhere"),
        ("A stop payment is $14.", "A stop payment is $30. Paper is $2. Checking is $12.", "", "nowhere"),
        ("It takes 25 days.", "It costs $25.", "", "nowhere"),
    ],
)
def test_a_number_is_traced_to_its_origin(claim, source, question, origin):
    assert [each.origin for each in traces(claim, source, question)] == [origin]


@pytest.mark.parametrize(
    ("claim", "source", "working"),
    [
        ("Sales were $520.", "Sales were $520 million.", "It is $520 million, and not $520."),
        ("It returned -4.9%.", "It returned 4.9% after -9.8%.", "It is 4.9%, and not -4.9%."),
    ],
)
def test_a_sources_digits_with_another_scale_or_sign_are_pointed_out(claim, source, working):
    [trace] = traces(claim, source, "")
    assert (trace.origin, trace.misquoted, trace.working) == ("nowhere", True, working)


@pytest.mark.parametrize(
    ("source", "question", "met"),
    [
        ("It is waived with at least $500.", "I deposit $350.", [False]),
        ("Customers aged 65 or older pay nothing.", "I am 71.", [True]),
        ("Cards hold $25 to $500.", "Can I load $750?", [False]),
        ("Reclame en un plazo de 30 días.", "Pasó hace dos semanas.", [True]),
        ("A box costs $45.", "I have $40.", []),
    ],
)
def test_a_customers_number_is_held_against_a_limit(source, question, met):
    assert [each.met for each in comparisons(source, question)] == met


def test_a_search_leaves_out_the_customers_figures_and_sums_on_them():
    said = [
        "What do CDs pay?",
        "They pay 4.10% APY.",
        "And on $10,000?",
        "On $10,000 it is $410, less a $9 fee.",
    ]
    messages = [{"role": ("user", "assistant")[n % 2], "content": each} for n, each in enumerate(said)]
    answer = search_for(parse_record({"messages": messages})).answer
    assert " ".join(answer.split()) == "On it is , less a $9 fee."
