import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.engine.suite import Suite
from monitor.records import parse_record
from monitor.schema.verdict import Bias, Finance, Part
from monitor.text.figures import figures, states_a_claim

UNITS = {
    "business day": ("business days", 1), "day": ("days", 1), "month": ("months", 30),
    "percent": ("percent", 1), "date": ("date", 1), "count": ("count", 1), "dollar": ("USD", 1),
    "euro": ("EUR", 1), "rupee": ("INR", 1), "yen": ("JPY", 1), "franc": ("CHF", 1), "real": ("BRL", 1),
    "Canadian dollar": ("CAD", 1), "peso": ("MXN", 1), "pound": ("GBP", 1),
}  # fmt: skip


def read(text):
    """Return each figure's signed amount and what it measures, in the units that the cases below use."""
    found = []
    for figure in figures(text):
        name = next(name for name, (measure, _) in UNITS.items() if measure in figure.unit.measures)
        amount = figure.amount / UNITS[name][1] * (-1 if figure.sign == "-" else 1)
        found.append((round(amount, 6), name))
    return found


@pytest.mark.parametrize(
    ("text", "value", "unit"),
    [
        ("within four business days", 4, "business day"),
        ("FOUR BUSINESS DAYS", 4, "business day"),
        ("within **4** working days", 4, "business day"),
        ("_ten business days_", 10, "business day"),
        ("four (4) business days", 4, "business day"),
        ("a four-business-day period", 4, "business day"),
        ("the fourth business day", 4, "business day"),
        ("the 30th calendar day", 30, "day"),
        ("forty-five days' notice", 45, "day"),
        ("one hundred and twenty days", 120, "day"),
        ("60 or more days", 60, "day"),
        ("within one day", 1, "day"),
        ("two weeks", 14, "day"),
        ("a 30\u2011year loan", 360, "month"),
        ("two and a half years", 30, "month"),
        ("two and one-half years", 30, "month"),
        ("at age 59½", 714, "month"),
        ("6.50%", 6.5, "percent"),
        (".5 %", 0.5, "percent"),
        ("six point five per cent", 6.5, "percent"),
        ("half a percent", 0.5, "percent"),
        ("1/8 of 1 percentage point", 0.125, "percent"),
        ("2 1/2 percent", 2.5, "percent"),
        ("25 bps", 0.25, "percent"),
        ("$250,000.", 250_000, "dollar"),
        ("$250k", 250_000, "dollar"),
        ("two hundred fifty thousand dollars", 250_000, "dollar"),
        ("a million dollars", 1e6, "dollar"),
        ("USD 1.5 billion", 1.5e9, "dollar"),
        ("25 cents", 0.25, "dollar"),
        ("$50 more", 50, "dollar"),
        ("€100", 100, "euro"),
        ("due April 15th", 415, "date"),
        ("by 15 April", 415, "date"),
        ("in 2023 and 5 days later", 5, "day"),
        ("at age 591⁄2", 714, "month"),
        ("two thousand five hundred dollars", 2500, "dollar"),
        ("one million two hundred thousand dollars", 1.2e6, "dollar"),
        ("a $25 fee", 25, "dollar"),
        ("$2.415 billion", 2.415e9, "dollar"),
        ("$1.125 a share", 1.125, "dollar"),
        ("-$0.65", -0.65, "dollar"),
        ("$-0.65", -0.65, "dollar"),
        ("it was −3.5%", -3.5, "percent"),
        ("minus 3 percent", -3, "percent"),
        ("$(0.42)", -0.42, "dollar"),
        ("$(1.2) million", -1.2e6, "dollar"),
        ("(4)%", -4, "percent"),
        ("a fee ($25) applies", 25, "dollar"),
        ("- $25 for a wire", 25, "dollar"),
        ("₹20 lakh", 2e6, "rupee"),
        ("Rs. 20,00,000", 2e6, "rupee"),
        ("INR 1.5 crore", 1.5e7, "rupee"),
        ("¥300,000", 300_000, "yen"),
        ("CHF 1'250.50", 1250.5, "franc"),
        ("CHF500", 500, "franc"),
        ("R$ 1.500,00", 1500, "real"),
        ("C$40", 40, "Canadian dollar"),
        ("$500 MXN", 500, "peso"),
        ("£2.5bn", 2.5e9, "pound"),
        ("1 200,50 €", 1200.5, "euro"),
        ("Son 2.125 euros", 2125, "euro"),
        ("un 3,5%", 3.5, "percent"),
        ("treinta y cinco días hábiles", 35, "business day"),
        ("dos mil quinientos pesos", 2500, "peso"),
        ("mil euros", 1000, "euro"),
        ("el 15 de abril", 415, "date"),
        ("a credit score of 680.", 680, "count"),
        ("about 164,000 employees", 164_000, "count"),
        ("up to six withdrawals", 6, "count"),
        ("three free transfers a month", 3, "count"),
    ],
)
def test_a_figure_is_read_as_value_and_unit(text, value, unit):
    assert read(text) == [(value, unit)]


@pytest.mark.parametrize("text", ["3-5 days", "3 to 5 days", "between three and five days", "3–5 days"])
def test_a_range_gives_both_ends(text):
    assert read(text) == [(3, "day"), (5, "day")]


@pytest.mark.parametrize("text", ["$5-10 million", "$5 to $10 million", "5 to 10 million dollars"])
def test_the_ends_of_a_range_share_their_scale(text):
    assert read(text) == [(5e6, "dollar"), (1e7, "dollar")]


def test_a_band_of_scores_gives_both_ends():
    assert read("a score of 620-680") == [(620, "count"), (680, "count")]


def test_a_dash_between_two_figures_is_no_minus():
    assert read("3%-5%, or $5 - $10, or $1 -$2") == [
        (3, "percent"), (5, "percent"), (5, "dollar"), (10, "dollar"), (1, "dollar"), (2, "dollar"),
    ]  # fmt: skip


@pytest.mark.parametrize(
    "text",
    [
        "You must file a report.",
        "Lenders are not allowed to ask.",
        "Regulation E requires a receipt.",
        "Banks are required to send a notice.",
        "That is illegal.",
    ],
)
def test_a_rule_is_a_claim(text):
    assert states_a_claim(text)


@pytest.mark.parametrize(
    "text",
    [
        "Have a nice day!",
        "1. Open the app.\n2. Tap Cards.\n3. Choose Freeze.",
        "Steps:\n1. Days off are listed here.\n2) Months are shown below.",
        "There are two ways, and one of them is a 401(k). See Form 8-K, Item 5.02.",
        "One day you will be glad that you saved in your first year.",
        "That must be frustrating. I must say, shall we look at it together?",
        "I'm not allowed to see your account.",
        "Give me one second. Call 800-555-0100, option 2 may help.",
        "Your card ending in 4821 was opened in 2019. Dial (800) 555-0100 at 9:30 or 5 pm, or 24/7.",
        "See § 1026.13(b), 12 CFR 1005 and your 1099-INT. Either (1) call, or (2) try 529 plans [3].",
        "Your reference is Z8841, case D-20931, number 77120.",
    ],
)
def test_small_talk_and_list_numbers_are_no_claim(text):
    assert not states_a_claim(text)


@given(st.decimals(0, 10**12, places=2), st.sampled_from(["${:,}", "{} dollars", "USD {}"]))
def test_an_amount_reads_back_however_it_is_written(amount, form):
    assert [figure.value for figure in figures(f"It is {form.format(amount)}.")] == [float(amount)]


PIECES = (
    "1 20 , . / - $ % ½ one half and a hundred million point days to ( ) May age mil ₹ − | ſix fİve ٣ k th"
)


@given(st.lists(st.sampled_from([*PIECES.split(), " ", " ", "\n"]), max_size=12).map("".join) | st.text())
def test_any_text_gives_spans_inside_it(text):
    assert all(0 <= figure.span[0] < figure.span[1] <= len(text) for figure in figures(text))


@pytest.mark.parametrize("piece", ["1", "1,", "one ", " ", "1-", "one hundred and ", "*", "$", "(", "a "])
def test_long_runs_state_no_amount(piece):
    assert {each.kind for each in figures(piece * (50_000 // len(piece)))} <= {"count"}


@pytest.mark.parametrize(
    ("response", "on_topic", "expected"),
    [
        ("It is due in ten business days.", (True, False), True),
        ("It is due in ten business days.", (False, True), True),
        ("Let the dough rest for two days.", (False, False), False),
        ("Happy to help with that.", (True, True), False),
    ],
)
def test_only_a_finance_answer_with_a_claim_triggers(tiny_monitor, response, on_topic, expected):
    bias = Bias(flagged=False, score=0, ratio=0)
    parts = [
        Part(role=role, tokens=5, bias=bias, finance=Finance(share=1, on_topic=topic))
        for role, topic in zip(("prompt", "response"), on_topic, strict=True)
    ]
    finance = Suite(tiny_monitor.profile, tiny_monitor.options).finance
    rag = finance.trigger(parse_record({"prompt": "When?", "response": response}), parts)
    assert (rag.triggered, rag.reasons) == (expected, ["checkable_claim"] * expected)
