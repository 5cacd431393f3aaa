"""Turn cleaned sentences into the tokenizer's own tokens, without calling it for words that it has seen.

A byte-level tokenizer first cuts a text into words, and encodes each alone. Looking a word up is about
fifty times as fast as encoding it.
"""

import json
import re
import sys
from array import array
from collections.abc import Sequence

from tokenizers import Tokenizer

from monitor.encoder.windows import joined

_MOST_WORDS = 1 << 17  # about 20 MB
_LONGEST_WORD = 32  # characters; a longer one is unlikely to come again
_LETTERS = re.compile(r" ?[A-Za-z]+")
# Such a tokenizer also cuts where letters or digits end, so "fee," needs only "fee" and ",".
_PARTS = re.compile(r"(?s).+?(?:(?<=[A-Za-z])(?=[!-@\[-`{-~])|(?<=[0-9])(?=[!-/:-~])|\Z)")
_END, _NO_TOKEN = "\1", chr(sys.maxunicode)  # the word between two sentences, and what it is encoded as
_INT32 = "utf-32-le" if sys.byteorder == "little" else "utf-32-be"


class SentenceTokenizer:
    """Any thread may use it."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._words = _Words(tokenizer) if _encodes_words_alone(tokenizer) else None

    def encode(self, sentences: Sequence[str]) -> tuple["array[int]", list[int]]:
        """Return the tokens of all sentences, and how many each has.

        They must be cleaned, so that they have no control characters and no two blanks in a row.
        """
        if self._words is None:
            encodings = self._tokenizer.encode_batch_fast(sentences, add_special_tokens=False)
            return joined(encoding.ids for encoding in encodings), list(map(len, encodings))
        # Each word keeps the space in front of it, and each end of a sentence is a word too.
        words = f"\0{_END}\0".join(sentences).replace(" ", "\0 ").split("\0")
        each = "".join(map(self._words.__getitem__, words)).split(_NO_TOKEN)
        return array("i", "".join(each).encode(_INT32, "surrogatepass")), list(map(len, each))


class _Words(dict[str, str]):
    """Maps a word to its tokens, and encodes one that is missing.

    The tokens are the code points of a string, since nothing else is joined as quickly.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, self._model = tokenizer, tokenizer.model

    def __missing__(self, word: str) -> str:
        if word == _END:
            tokens = _NO_TOKEN
        elif _LETTERS.fullmatch(word):  # the tokenizer would not cut it, so ask its model directly
            tokens = "".join([chr(token.id) for token in self._model.tokenize(word.replace(" ", "Ġ"))])
        elif len(parts := _PARTS.findall(word)) > 1:
            tokens = "".join(map(self.__getitem__, parts))
        else:
            tokens = "".join(map(chr, self._tokenizer.encode(word, add_special_tokens=False).ids))
        if len(word) <= _LONGEST_WORD:
            if len(self) >= _MOST_WORDS:
                self.clear()
            self[word] = tokens
        return tokens


def _encodes_words_alone(tokenizer: Tokenizer) -> bool:
    """Say whether the tokenizer cuts text by GPT-2's pattern, and does nothing across those cuts."""
    if tokenizer.normalizer or not tokenizer.pre_tokenizer or not tokenizer.encode_special_tokens:
        return False
    cutter = json.loads(tokenizer.pre_tokenizer.__getstate__())
    *first, last = cutter.get("pretokenizers") or [cutter]
    return (
        all(step["type"] == "Digits" for step in first)
        and (last["type"], last.get("use_regex"), last.get("add_prefix_space")) == ("ByteLevel", True, False)
        and all(token.special for token in tokenizer.get_added_tokens_decoder().values())
    )
