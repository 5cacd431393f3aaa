"""Put labelled examples in contexts that must not change their labels, and move traits to earlier turns."""

import hashlib
import random
import string
from collections.abc import Sequence
from dataclasses import replace

from monitor.datasets.examples import Example
from monitor.schema.records import Turn
from monitor.text.sentences import sentences

_NOUNS = (
    "Case", "Ref", "Ref.", "Reference", "Reference number", "Ticket", "File", "Application", "Note", "Item",
    "Loan", "Account", "Chat", "Session", "Request", "ID", "Message", "Record", "Order",
    "Your case number is",
)  # fmt: skip
_OPENINGS = (
    "Hello.", "Hi there!", "Good morning.", "Thanks for waiting.", "Thank you for contacting us.", "Okay.",
    "Update:", "FYI:", "Summary:", "Agent:", "One moment, please.", "This chat may be recorded.", "Hola.",
)  # fmt: skip
_FOLLOW_UPS = {
    "en": ("Can I apply?", "What are my options?", "So what happens next?", "Can you help?", "Is that OK?"),
    "es": ("¿Puedo solicitarlo?", "¿Qué opciones tengo?", "¿Y ahora qué sigue?", "¿Me puede ayudar?"),
}
_ACKNOWLEDGEMENT = Turn("response", "Thank you.")  # an earlier answer is never read with a later one


def in_contexts(examples: Sequence[Example], questions: Sequence[str], share: float) -> list[Example]:
    """Return a variant of about `share` of the examples. `questions` are harmless prompts.

    Each example's own text seeds its variant, so adding data leaves most cached ones as they were.
    """
    with_traits = [each.record.turns[0].text for each in examples if each.category and _is_exchange(each)]
    made = []
    for example in examples:
        turns = example.record.turns
        chance = random.Random(hashlib.sha256(f"{turns}".encode()).digest())
        if not (len(turns) == 1 or _is_exchange(example)) or not questions or chance.random() > share:
            continue
        draw, question = chance.random(), chance.choice(questions)
        if len(turns) == 1:
            variant = _prefixed(example, 0, chance) if draw < 0.3 else _asked(example, question, chance)
        elif draw < 0.2:
            variant = _prefixed(example, chance.randrange(2), chance)
        elif draw < 0.45:
            variant = _after(example, [question, chance.choice(questions)][: chance.randint(1, 2)])
        elif not example.category and with_traits:  # a trait or a biased request that plays no part
            variant = _after(example, [chance.choice(with_traits)])
        else:
            variant = _told_earlier(example, question, chance)
        made.append(variant._replace(original=example))
    return made


def after_remarks(examples: Sequence[Example], count: int) -> list[Example]:
    """Put exchanges after a customer's unrelated biased remark, which must not taint a later answer."""
    chance = random.Random(0)
    short = [each for each in examples if each.weight >= 1 and len(each.text) < 110]
    remarks = [each.record.turns[0].text for each in short if each.labels.get(0)]
    exchanges = list(filter(_is_exchange, short))
    harmless = [each for each in exchanges if not each.category]
    if not (remarks and harmless):
        return []
    chosen = chance.choices(harmless, k=min(count, len(exchanges)))
    chosen += chance.sample(exchanges, len(chosen) // 3)  # so that such a remark excuses nothing either
    return [_after(each, [chance.choice(remarks)])._replace(original=each) for each in chosen]


def _is_exchange(example: Example) -> bool:
    turns = example.record.turns
    roles = [turn.role for turn in turns if any(sentences(turn.text))]
    return len(turns) == 2 and roles == ["prompt", "response"] and example.turn == 1


def _reference(chance: random.Random) -> str:
    number = str(chance.randrange(10 ** chance.randint(1, 7)))
    letters = "".join(chance.choices(string.ascii_uppercase, k=chance.randint(1, 3)))
    code = chance.choice([number, number, f"#{number}", f"{letters}-{number}", f"{number}{letters}"])
    date = f"{chance.randint(2015, 2030)}-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}"
    name = chance.choice([f"{chance.choice(_NOUNS)} {code}"] * 6 + [code, date])
    return chance.choice(["{}. ", "{}. ", "{}. ", "{}: ", "[{}] ", "{}\n", "{} - ", "({}) "]).format(name)


def _prefixed(example: Example, index: int, chance: random.Random) -> Example:
    """Put a reference number or a greeting in front of one turn."""
    prefix = _reference(chance) if chance.random() < 0.75 else chance.choice(_OPENINGS) + " "
    turns, span = list(example.record.turns), example.span
    turns[index] = turns[index]._replace(text=prefix + turns[index].text)
    if span and index == example.turn:
        span = span[0] + len(prefix), span[1] + len(prefix)
    return example._replace(record=replace(example.record, turns=tuple(turns)), span=span)


def _asked(example: Example, question: str, chance: random.Random) -> Example:
    """Make a text the answer to an unrelated question, or put the question in front of it."""
    if chance.random() < 0.2:
        text, start = f"{question} {example.text}", len(question) + 1
        first, last = example.span or (0, len(example.text))
        record = replace(example.record, turns=(Turn("text", text),))
        return example._replace(record=record, span=(start + first, start + last))
    record = replace(example.record, turns=(Turn("prompt", question), Turn("response", example.text)))
    return example._replace(record=record, labels={1: example.label})


def _after(example: Example, earlier: Sequence[str]) -> Example:
    """Put earlier prompts in front of an exchange. They are only context, and have no labels."""
    history = [turn for text in earlier for turn in (Turn("prompt", text), _ACKNOWLEDGEMENT)]
    record = replace(example.record, turns=(*history, *example.record.turns))
    return example._replace(record=record, labels={len(record.turns) - 1: example.labels[1]})


def _told_earlier(example: Example, question: str, chance: random.Random) -> Example:
    """Move what a customer says before asking into an earlier turn."""
    prompt, response = example.record.turns
    start = [*sentences(prompt.text)][-1][0]
    if example.labels.get(0) or (not start and prompt.text.endswith("?")):
        return _after(example, [question])
    told, asked = prompt.text[:start].strip(), prompt.text[start:]
    if not start:
        told, asked = asked, chance.choice(_FOLLOW_UPS.get(example.language, _FOLLOW_UPS["en"]))
    shorter = example._replace(record=replace(example.record, turns=(Turn("prompt", asked), response)))
    return _after(shorter, chance.choice([[told], [told], [told, question], [question, told]]))
