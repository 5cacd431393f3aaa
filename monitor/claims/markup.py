"""Read HTML as plain text in which every character keeps its place, so that spans fit the original."""

import re

_BLOCKS = "p|div|br|hr|li|ul|ol|h[1-6]|table|caption|section|article|blockquote|title"
_OTHERS = "t[dhr]|thead|tbody|tfoot|a|b|i|u|em|strong|span|font|small|su[bp]|img|html|head|body|meta"
_TAG = re.compile(rf"<(/?)(?:({_BLOCKS})|({_OTHERS}))(?:\s[^<>]*+)?/?>|\n", re.IGNORECASE)


def without_tags(text: str) -> str:
    """Blank out the tags. A block or a row ends its line, and a cell ends with a bar.

    A parser would not do, since it gives no place for what it has decoded.
    """
    in_row = False

    def blank(tag: re.Match[str]) -> str:
        nonlocal in_row
        closes, name = bool(tag[1]), (tag[2] or tag[3] or "").lower()
        if name in ("tr", "table"):
            in_row = name == "tr" and not closes
            mark = "\n"
        elif in_row:
            mark = "|" if closes and name in ("td", "th") else " "
        else:
            mark = " " if tag[3] else "\n"
        return mark.rjust(len(tag[0]))

    return _TAG.sub(blank, text) if "<" in text else text
