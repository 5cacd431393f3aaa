"""Tokens as people read them."""

from collections.abc import Iterable

from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream


def pieces(tokenizer: Tokenizer, tokens: Iterable[int]) -> list[str]:
    """Each token's text. A character that spans several tokens goes to the last of them."""
    stream = DecodeStream(skip_special_tokens=False)
    return [stream.step(tokenizer, token) or "" for token in tokens]


def visible(piece: str) -> str:
    """For a picture or a table cell, where a blank or a control character would not show."""
    return "".join(c if c.isprintable() else "·" for c in piece.replace("\n", "↵").strip()) or "·"
