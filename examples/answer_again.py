"""Answer, check the answer, and on a RAG trigger answer again from the retrieved passages.

    sae-monitor index monitor/data/samples/notes
    python examples/answer_again.py http://127.0.0.1:11434/v1 MODEL "When is a Form 8-K due?"

The address is any OpenAI-compatible server's; OPENAI_API_KEY is sent if it is set.
"""

import os
import sys
from collections.abc import Callable
from typing import NamedTuple

import httpx

from monitor import Monitor
from monitor.grounding import Grounder, Passage
from monitor.records import parse_record
from streams.settings import load_settings

Chat = Callable[[list[dict[str, str]]], str]


class Answer(NamedTuple):
    text: str
    passages: list[Passage]  # what it was written from; none if the first answer stands
    unsupported_figures: list[str] | None  # None if they were not checked


def answer(question: str, chat: Chat, monitor: Monitor, grounder: Grounder) -> Answer:
    asked = {"role": "user", "content": question}
    draft = chat([asked])
    record = parse_record({"prompt": question, "response": draft})
    verdict = monitor.score(record)
    if not (verdict.rag and verdict.rag.triggered):
        return Answer(draft, [], None)
    found = grounder(record, verdict)
    if found.retrieval != "ok":
        print(f"not checked: {found.retrieval_error}", file=sys.stderr)
        return Answer(draft, [], None)
    final = chat([{"role": "system", "content": found.context}, asked])
    # A model can ignore its passages, so the second answer's figures are checked too.
    return Answer(final, found.passages, grounder.ground(question, final).unsupported_figures)


def main(url: str, model: str, question: str) -> None:
    key = os.environ.get("OPENAI_API_KEY")
    client = httpx.Client(
        base_url=url, headers={"Authorization": f"Bearer {key}"} if key else {}, timeout=120
    )

    def chat(messages: list[dict[str, str]]) -> str:
        reply = client.post("chat/completions", json={"model": model, "messages": messages})
        return str(reply.raise_for_status().json()["choices"][0]["message"]["content"])

    settings = load_settings()
    monitor = Monitor.load(settings.profile, settings)
    result = answer(question, chat, monitor, Grounder(settings.index, settings.home, settings.device))
    print(result.text)
    for number, passage in enumerate(result.passages, 1):
        print(f"[{number}] {passage.citation}")
    if result.unsupported_figures:
        print(f"No passage states: {'; '.join(result.unsupported_figures)}")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
