import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import normalizers, pre_tokenizers

from monitor.encoder.source import load_tokenizer, locate
from monitor.encoder.windows import joined
from monitor.engine import tokenizing
from monitor.engine.tokenizing import SentenceTokenizer
from monitor.profile.profile import load_profile
from monitor.text.cleaning import clean

PARTS = [
    " ",
    " the",
    "Loan",
    "'s",
    "'re",
    "n't",
    "$1,200.50",
    "7",
    "%",
    "...",
    "é",
    "中文",
    "😀",
    "<|im_start|>",
]
SENTENCES = st.tuples(
    st.sampled_from(["", " ", "\n"]),
    st.lists(st.sampled_from(PARTS) | st.text(max_size=4)).map("".join).map(clean).filter(bool),
).map("".join)


@pytest.fixture(scope="module")
def real():
    reader = load_profile(None).manifest.reader
    tokenizer = load_tokenizer(locate(reader.model, reader.revision))
    return tokenizer, SentenceTokenizer(tokenizer)


def agree(tokenizer, quick, sentences):
    expected = [tokenizer.encode(each, add_special_tokens=False).ids for each in sentences]
    return quick.encode(sentences) == (joined(expected), list(map(len, expected)))


@settings(max_examples=300)
@given(st.lists(SENTENCES, min_size=1, max_size=3))
def test_known_words_give_the_tokenizers_own_tokens(real, sentences):
    assert real[1]._words is not None and agree(*real, sentences)


@pytest.mark.parametrize(
    "change",
    [
        lambda each: setattr(each, "normalizer", normalizers.Prepend("x")),
        lambda each: setattr(each, "pre_tokenizer", pre_tokenizers.ByteLevel(add_prefix_space=True)),
        lambda each: each.add_tokens(["the loan"]),
    ],
)
def test_a_tokenizer_that_looks_across_words_is_given_whole_sentences(tiny_monitor, change):
    tokenizer = copy.deepcopy(tiny_monitor.encoder.tokenizer)
    tokenizer.encode_special_tokens = True
    change(tokenizer)
    assert agree(tokenizer, SentenceTokenizer(tokenizer), ["Pay the loan, please.", " It's due."])


def test_the_words_that_are_kept_are_bounded(tiny_monitor, monkeypatch):
    monkeypatch.setattr(tokenizing, "_MOST_WORDS", 10)
    tokenizer = tiny_monitor.encoder.tokenizer
    quick = SentenceTokenizer(tokenizer)
    assert agree(tokenizer, quick, [" ".join(map(str, range(100))), "x" * 100])
    assert 0 < len(quick._words) <= 10 and "x" * 100 not in quick._words
