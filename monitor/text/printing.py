"""Users' text, made safe to show on a terminal or in a drawing."""

import re

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")  # these could rewrite the screen


def printable(text: str) -> str:
    return _CONTROL.sub(" ", text)
