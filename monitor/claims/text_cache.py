"""Cache what is worked out from a source, since system prompts and passages recur."""

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

T = TypeVar("T")

_LONG = 20_000  # characters


def cached_by_text(read: Callable[[str], T]) -> Callable[[str], T]:
    """Keep the results of many short texts and a few long ones, which bounds their memory."""
    short, long = lru_cache(128)(read), lru_cache(2)(read)
    return lambda text: (short if len(text) <= _LONG else long)(text)
