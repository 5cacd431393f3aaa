"""Turn cleaned sentences into the tokenizer's own tokens, without calling it for words that it has seen.

A byte-level tokenizer first cuts a text into words, and encodes each alone. Looking a word up is about
fifty times as fast as encoding it.
"""

import json
import re
from array import array
from collections.abc import Sequence

from tokenizers import Tokenizer

from monitor.encoder.windows import Tokens

_MOST_WORDS = 1 << 17  # about 20 MB
_LONGEST_WORD = 32  # characters; a longer one is unlikely to come again
# Such a tokenizer also cuts where letters or digits end, so "fee," needs only "fee" and ",".
_PART_END = re.compile(r"(?<=[A-Za-z])(?=[!-@\[-`{-~])|(?<=[0-9])(?=[!-/:-~])")


class SentenceTokenizer:
    """Any thread may use it."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._words = _Words(tokenizer) if _encodes_words_alone(tokenizer) else None

    def encode(self, sentences: Sequence[str]) -> list[Tokens]:
        """Encode cleaned sentences, which have no control characters and no two blanks in a row."""
        if self._words is None:
            encodings = self._tokenizer.encode_batch_fast(sentences, add_special_tokens=False)
            return [array("i", encoding.ids) for encoding in encodings]
        known = self._words.__getitem__
        # Each word keeps the space in front of it.
        return [array("i", b"".join(map(known, each.replace(" ", "\0 ").split("\0")))) for each in sentences]


class _Words(dict[str, bytes]):
    """Maps a word to the bytes of its int32 tokens, and encodes one that is missing."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer

    def __missing__(self, word: str) -> bytes:
        if len(parts := _PART_END.split(word)) > 1:
            tokens = b"".join(map(self.__getitem__, parts))
        else:
            tokens = array("i", self._tokenizer.encode(word, add_special_tokens=False).ids).tobytes()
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
