"""Read a record's `context`: the documents that the chatbot was given to answer from."""

import json

from monitor.formats.node import Node
from monitor.formats.strings import without_base64
from monitor.schema.records import Document
from monitor.text.cleaning import well_formed


def read_context(record: Node) -> tuple[Document, ...]:
    """Read a string, an object or a list of either. An object with no `text` is data, and is read as JSON."""
    context = record["context"]
    if context.done or context.first("trace_id", "span_id"):  # a span keeps its ids under this name
        return ()
    context.decoded()  # a spreadsheet's cell may hold a list
    # Ollama keeps token ids under this name, and those are left out.
    documents = tuple(_document(item) for item in context if item.string is not None or item.is_object)
    return documents if any(each.text.strip() for each in documents) else ()


def _document(item: Node) -> Document:
    value = item.take()
    text = item.first("text", "page_content").string
    if text is None:
        text = (
            value
            if isinstance(value, str)
            else json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)
        )
    return Document(well_formed(without_base64(text)), well_formed(item["title"].string or ""))
