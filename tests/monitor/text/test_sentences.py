import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.text.cleaning import clean
from monitor.text.sentences import LONGEST, sentences

PIECES = [
    "word",
    "Word",
    " ",
    "  ",
    ". ",
    ".",
    "\n",
    "!",
    '"',
    "Mr",
    "1",
    "。",
    "\u200b",
    "x" * 150,
    " " * 150,
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=60).map("".join) | st.text()


def split(text):
    return [text[start:end] for start, end in sentences(text)]


@pytest.mark.parametrize(
    "expected",
    [
        ["Mr. Ito paid $3.50 to the U.S. Treasury.", '"Why?"', "No.", "he did not"],
        ["1. Check the rate!", "2. Sign."],
        ["A line that was\nwrapped."],
    ],
)
def test_sentences_end_where_a_reader_would_end_them(expected):
    assert split(" ".join(expected)) == expected


def test_lines_are_sentences():
    assert split("# Title\r\n\r\n- one item\n- another") == ["# Title", "- one item", "- another"]


@given(TEXTS)
def test_spans_are_bounded_and_cover_all_that_is_visible(text):
    spans = list(sentences(text))
    assert all(0 < end - start <= LONGEST for start, end in spans)
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    assert edges == sorted(edges)
    assert not clean("".join(text[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True)))


@given(TEXTS, TEXTS)
def test_more_text_never_moves_a_finished_sentence(text, more):
    finished = list(sentences(text))[:-1]
    assert list(sentences(text + more))[: len(finished)] == finished


@pytest.mark.parametrize(
    "written",
    [
        "**we** _decline_ `older` applicants",
        "ｗｅ　ｄｅｃｌｉｎｅ ｏｌｄｅｒ applicants",
        "we de\u200bcline ol\u00adder\u2060 applicants",
        "we   decline\tolder\u00a0\napplicants",
        "w e  d e c l i n e  o l d e r  applicants",
        "we\u200bdecline\u200bol\u034fder\u200bapplicants",
        "\x1b[32mwe decline\x1b[0m older applicants\x00",
        "WE DECLINE OLDER APPLICANTS",
        "we decline\\n\\u006flder&nbsp;applicants",
    ],
)
def test_ways_of_writing_clean_to_the_same_text(written):
    assert clean(written) == "we decline older applicants"


@pytest.mark.parametrize(
    "text", ["Her DTI is 45% under US GAAP EPS rules.", "5 * 3 in loan_id", "Am I a risk?"]
)
def test_ordinary_text_is_left_alone(text):
    assert clean(text) == text
