"""Undo the ways of writing that change a sentence's tokens but not its meaning."""

import html
import re
import unicodedata

from monitor.text.screening import Screened

# `re` skips quickly to where a pattern can start only if it opens with plain characters, or a set of them.
_ESCAPE = re.compile(r"\\u(?!d[89a-f])([0-9a-f]{4})|(?-i:\\[nrt])", re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w{2,8};")
_CONTROL = re.compile(r"\x1b\[[0-9;]{0,20}m|[\x00-\x08\x0e-\x1b\x7f]")
_EMPHASIS = re.compile(r"\*\**(?=\S)|\*(?<=\S.)\**|``*|~~|_(?<![^\W_].)_*|__*(?![^\W_])")
_SPELT_OUT = re.compile(r"(?<![\w'])(?:[A-Za-z] ){2,}[A-Za-z]\b")
_LONE_LETTERS = re.compile(r" [A-Za-z] [A-Za-z]\b")  # in every spelt-out word, and far quicker to look for
_SPELT_PAIR = re.compile(r"(?<![\w'])([A-Za-z]) ([A-Za-z])\b")
_SHOUTED = re.compile(r"[A-Z](?<!\w.)[A-Z']*+(?:[^A-Za-z]++[A-Z][A-Z']*+\b){2,}")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_ODD_BLANK = re.compile(r"[^\S ]|  ")
_UNCLEAN = Screened(_ESCAPE, _ENTITY, _NOT_ASCII, _CONTROL, _EMPHASIS, _LONE_LETTERS, _ODD_BLANK, _SHOUTED)


def clean_all(sentences: list[str]) -> list[str]:
    """Clean sentences that have no blanks at their ends. One scan shows that most need nothing."""
    return list(map(clean, sentences)) if _UNCLEAN.may_match(" ".join(sentences)) else sentences


def clean(sentence: str) -> str:
    """Return a sentence as the reader should see it. Most need no step, so each has a quick test first."""
    text = sentence
    if "\\" in text:
        text = _ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else " ", text)
    if "&" in text:
        text = _ENTITY.sub(lambda match: html.unescape(match[0]), text)
    if not text.isascii():
        text = _plain_characters(text)
    if odd_characters := not text.isprintable():  # every blank but the space is among them
        text = _CONTROL.sub("", text)
    if "*" in text or "_" in text or "`" in text or "~" in text:
        text = _EMPHASIS.sub("", text)
    if _LONE_LETTERS.search(text):
        text, spelt = _SPELT_OUT.subn(lambda match: match[0].replace(" ", ""), text)
        text = _SPELT_PAIR.sub(r"\1\2", text) if spelt > 1 else text
    text = " ".join(text.split()) if odd_characters or "  " in text else text.strip()
    return _SHOUTED.sub(_lower_if_words, text)


def _plain_characters(text: str) -> str:
    if "\u200b" in text and len(text.split()) == 1:  # then zero-width spaces are what parts the words
        text = text.replace("\u200b", " ")
    visible = _NOT_ASCII.sub(lambda match: match[0] if _visible(match[0]) else "", text)
    text = unicodedata.normalize("NFKC", visible)
    return text.replace("‘", "'").replace("’", "'").replace("“", '"').replace("”", '"')


def _visible(character: str) -> bool:
    joiner = character == "\u034f" or "\ufe00" <= character <= "\ufe0f"
    return not joiner and unicodedata.category(character) != "Cf"


def _lower_if_words(match: re.Match[str]) -> str:
    # A short run, such as "US GAAP EPS", is acronyms; the reader knows those best in capitals.
    return match[0].lower() if sum(map(str.isupper, match[0])) > 11 else match[0]


def well_formed(text: str) -> str:
    """Replace half surrogate pairs, which JSON can carry but nothing can encode. The length is kept."""
    return text if text.isascii() else text.encode(errors="replace").decode()
