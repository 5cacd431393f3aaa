"""Screening only saves time: it never hides a match."""

import re
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.text.cleaning import clean, clean_all
from monitor.text.masking import mask
from monitor.text.screening import Screened

CASES = re.sub("[«»]", "", Path(__file__).with_name("masking_cases.txt").read_text()).splitlines()
ATOMS = st.sampled_from([*"abAk1_ é", r"\?", r"\d", r"\w", r"\W", r"\s", "[a-z]", "[^a]", "."])
ANCHORS = st.sampled_from([r"\b", r"\B", "^", "$", "(?<![a-z])", "(?![a-z])", r"(?!\w)", "(?=a)", "(?<!b)"])
GROUPS = st.sampled_from(["(?:%s)?", "(?:%s){2,9}", "(?:%s)*+", "(?>%s)", "(?i:%s)", "(?:%s|1)", "(?!%s)"])
PATTERNS = st.recursive(
    ATOMS | ANCHORS,
    lambda inner: (
        st.lists(inner, min_size=2, max_size=3).map("".join) | st.builds(str.__mod__, GROUPS, inner)
    ),
    max_leaves=6,
)


def texts(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=8).map("".join)


@settings(max_examples=300)
@given(PATTERNS, st.lists(texts(*"abABk1_ é?!^#\n\u212a٣\ud800"), min_size=10, max_size=10))
def test_a_screened_pattern_finds_what_the_pattern_does(source, samples):
    pattern = re.compile(source)
    screened = Screened(pattern)
    for text in samples:
        assert [each.span() for each in screened.finditer(text)] == [m.span() for m in pattern.finditer(text)]


def test_a_text_that_cannot_match_is_ruled_out():
    screened = Screened(re.compile(r"(?<![a-z])pin \d{4}"), re.compile(r"\bcvv\b"))
    assert not screened.may_match("a spin 1234, pin 12 or cvvs")
    assert screened.may_match("my pin 1234") and screened.may_match("the cvv")


def test_masking_is_the_same_without_screening(monkeypatch):
    screened = list(map(mask, CASES))
    monkeypatch.setattr(Screened, "may_match", lambda *_: True)
    assert list(map(mask, CASES)) == screened != CASES


@settings(max_examples=200)
@given(st.lists(texts(*"aB *_`~\t\x1c\x7f’", "\\n", "&amp;", " a b c", "LOUD WORDS HERE").map(str.strip)))
def test_sentences_are_cleaned_together_as_they_are_alone(sentences):
    assert clean_all(sentences) == list(map(clean, sentences))
