"""Word documents, by way of HTML."""

import re
from collections.abc import Iterator
from io import BytesIO
from zipfile import ZipFile

from monitor.formats.compression import check_office_file
from monitor.grounding.readers.blocks import Block
from monitor.grounding.readers.html import read_html
from monitor.schema.extras import needs_extra

with needs_extra("retrieval"):
    import mammoth
    from lxml import etree

_TEXT_PART = re.compile(r"word/(document|footnotes|endnotes)\d*\.xml")
_STYLES = "p[style-name='Title'] => h1:fresh\nstrike => !"


def read_docx(data: bytes) -> Iterator[Block]:
    """Read the body with its tables and footnotes, as it stands once tracked changes are accepted.

    Hidden and struck-out text is left out, since that is how an old fee stays in a document.
    """
    file = BytesIO(data)
    check_office_file(file)
    converted = mammoth.convert_to_html(
        _as_shown(file),
        style_map=_STYLES,
        include_embedded_style_map=False,
        convert_image=lambda image: [],
    )
    return read_html(converted.value)


def _as_shown(file: BytesIO) -> BytesIO:
    """Return a copy of the document without the markup that Mammoth reads otherwise than Word shows it."""
    copy = BytesIO()
    with ZipFile(file) as original, ZipFile(copy, "w") as changed:
        for name in dict.fromkeys(original.namelist()):
            part = original.read(name)
            changed.writestr(name, _mended(part) if _TEXT_PART.fullmatch(name) else part)
    return copy


def _mended(part: bytes) -> bytes:
    root = etree.fromstring(part, etree.XMLParser(resolve_entities=False))
    word = f"{{{etree.QName(root).namespace}}}"
    etree.strip_tags(root, f"{word}fldSimple")  # Mammoth would drop the field's value
    for line_break in root.iter(f"{word}cr"):
        line_break.tag = f"{word}br"
    for run in root.findall(f".//{word}r"):
        mark = run.find(f"{word}rPr/{word}vanish")
        if mark is not None and mark.get(f"{word}val") not in ("0", "false", "off"):
            run.clear()
    return bytes(etree.tostring(root))
