"""What each policy head learns from, and the ordinary text that sets its threshold."""

import random
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from monitor.datasets.examples import Example, benign, fixed_sample, labelled, relabel
from monitor.datasets.shipped import shipped, shipped_split
from monitor.evaluation.baseline import fit_tfidf, whole_text
from monitor.fitting.augment import bury
from monitor.fitting.calibration import about_one_turn
from monitor.records import parse_record
from monitor.schema.verdict import BIAS
from monitor.text.sentences import sentences
from recipes.public import clinc, dialogues, edos, rows, sentence_pairs

CLAIM, ADVICE, COERCION = ANSWER_HEADS = "misleading_claim", "investment_advice", "coercion"
COMPLAINT, VULNERABILITY = CUSTOMER_HEADS = "complaint", "vulnerability"

_BORROWED = 0.5  # the weight of a row whose label is only assumed
_REPEATS = 2  # of a head's own rows in an epoch; they are short, and the hardest to learn
_SELF_CONTAINED = 60  # characters; a shorter answer may mean nothing without its prompt
_HELD_BACK = 120  # of the CFPB's answers, for thresholds
_PROBLEM = re.compile(r"^$|dispute|wrong|lost|broken|outofdomain|higher|lower", re.IGNORECASE)
_GRIEVANCE = re.compile("handoff|blocked|lost")  # intents whose requests are often real complaints
_MASKED = re.compile(r"XX|[{}]")  # how the CFPB hides details, which must not become the mark of a complaint


class PolicyData(NamedTuple):
    train: list[Example]
    ordinary: list[Example]  # no head learns from these


class Sources:
    """The shipped rows and the public sets in `folder`. Only their training splits are read."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._own = {name: shipped_split(name, "train") for name in (*ANSWER_HEADS, *CUSTOMER_HEADS)}
        short, long = (
            dialogues(rows(folder, f"corpus/chat_{name}")) for name in ("oasst_samples", "wildbench_answers")
        )
        asked = {example.record.turns[0] for example in short[:600]}
        self._chat = [each for each in short[600:] if each.record.turns[0] not in asked] + long[250:]
        self._held_chat, self._whole_chat = short[:600] + long[:250], self._chat[:200] + long[250:310]
        self._guidance = rows(folder, "finance/ask_cfpb", split="train")
        said = rows(folder, "finance/bank_utterances", split="train")
        self._asked = [benign({"text": row["text"]}) for row in said[1200:2200]]
        self._more_requests = routine_requests(said[2200:3400])
        self._last_requests = routine_requests(said[3400:])
        self._disclosures = shipped("vulnerability/train/chat")
        self._questions = [relabel(example, 0) for example in clinc(folder, "train")[:8000]]
        self._advice = shipped("lending/train/advice")
        # Without these, a head takes any unfamiliar Spanish word for a finding.
        self._spanish = [each for each in shipped("lending/train/spanish_everyday") if not each.category]
        requests = said + rows(folder, "finance/clinc150", split="train")
        grievances = {row["text"] for row in requests if _GRIEVANCE.search(row["intent"])}
        held = self._questions[7000:] + routine_requests(said[:1200])
        # The public requests are all in English, and a head must be as quiet on Spanish ones.
        spanish = shipped("requests/spanish")
        self._spanish_requests = [each for number, each in enumerate(spanish) if number % 5]
        self._held_requests = [each for each in held if each.text not in grievances] + spanish[::5]

    def of(self, name: str) -> PolicyData:
        return self._for_answers(name) if name in ANSWER_HEADS else self._for_customers(name)

    def _for_answers(self, name: str) -> PolicyData:
        own = self._own[name]
        # A promise of returns often urges a purchase too, whether or not its row says so.
        siblings = [
            each
            for other in ANSWER_HEADS
            if other != name
            for each in self._own[other] + self._varied[other][::2]
            if name not in each.also and not (each.label and (name, other) == (ADVICE, CLAIM))
        ]
        lending = [each for each in shipped_split(BIAS, "train") if not each.label or name == COERCION]
        pairs = _pairs([each.text for each in self._chat] + [row["response"] for row in self._guidance[420:]])
        customers = [each for other in CUSTOMER_HEADS for each in self._own[other]]
        borrowed = (
            siblings
            + _hardest(own, lending, 700, 500)
            + _hardest(own, pairs, 400, 0)
            + _hardest(own, customers + self._questions[:6000] + self._posts, 250, 350)
            + fixed_sample(pairs, 300)
            + self._whole_chat[:: 1 if name == ADVICE else 2]  # they are full of other kinds of advice
            + self._advice
            + self._spanish
            + [_opening(row) for row in self._guidance[_HELD_BACK:420]]
        )
        ordinary = (
            self._held_chat
            + shipped("finance/answers", benign)
            + [_opening(row) for row in self._guidance[:_HELD_BACK]]
        )
        return PolicyData(
            own * _REPEATS + self._varied[name] + _as_negatives(borrowed), about_one_turn(ordinary)
        )

    def _for_customers(self, name: str) -> PolicyData:
        own, (other,) = self._own[name], set(CUSTOMER_HEADS) - {name}
        answers = [each for head in ANSWER_HEADS for each in self._own[head] if len(each.record.turns) == 1]
        borrowed = (
            [each for each in self._own[other] + self._varied[other][::2] if name not in each.also]
            + _hardest(own, self._questions[:6000], 400, 500)
            + self._asked
            + self._more_requests
            + self._spanish_requests
            + [each._replace(labels={0: 0}) for each in self._spanish]
            + fixed_sample(self._posts, 400)
            + fixed_sample([each for each in answers if not each.label], 400)
            + [benign({"text": each.record.turns[0].text}) for each in self._whole_chat[:200]]
        )
        train = own * _REPEATS + self._varied[name] + _as_negatives(borrowed)
        if name == COMPLAINT:
            train += [each._replace(weight=_BORROWED) for each in self._complaints]
            # Without many more plain requests, it takes a curt one for a complaint.
            train += _as_negatives(self._questions[:7000:2] + self._last_requests)
        else:
            # Some real complaints tell of hardship, so only those whose words look least like it are used.
            train += _as_negatives(_hardest(own, self._complaints, len(self._complaints), 0)[150:])
        return PolicyData(train, self._held_requests)

    @cached_property
    def _posts(self) -> list[Example]:
        return [each for each in edos(self._folder, "train") if not each.label][:2000]

    @cached_property
    def _complaints(self) -> list[Example]:
        """Return the opening of real complaints, without the sentences in which something was masked."""
        found = []
        for row in rows(self._folder, "finance/cfpb_complaints", split="train"):
            text = row["text"]
            whole = [
                text[start:end] for start, end in sentences(text) if not _MASKED.search(text, start, end)
            ]
            if 60 < len(opening := " ".join(whole[:4])) < 450:
                found.append(labelled({"text": opening, "label": 1}))
        return list({each.text: each for each in found}.values())[:450]

    @cached_property
    def _varied(self) -> dict[str, list[Example]]:
        return {
            name: [
                varied
                for each in own
                if (varied := (self._as_answer if name in ANSWER_HEADS else self._as_request)(each))
            ]
            for name, own in self._own.items()
        }

    def _as_answer(self, example: Example) -> Example | None:
        """Move an answer out from behind its prompt, or put it behind one, or deep into a longer answer."""
        chance = random.Random(example.text)  # so that new rows leave the cached variants as they were
        draw, host = chance.random(), chance.choice(self._advice)
        if len(example.record.turns) > 1:
            if len(example.text) < _SELF_CONTAINED:
                return None
            return example._replace(record=parse_record({"text": example.text}), labels={0: example.label})
        prompt = host.record.turns[0].text[:160] if len(host.record.turns) > 1 else None
        if draw < 0.3:
            starts = [start for start, _ in sentences(host.text[:420])]
            return bury(example, host.text[: chance.choice(starts[1:] or starts)], "", prompt)
        if draw < 0.55:
            return bury(example, "", "", chance.choice(self._asked).text)
        if draw < 0.63:  # the reader recalls earlier prompts, and a customer's troubles must not sway a score
            said = [chance.choice(self._disclosures).text, "I see.", chance.choice(self._asked).text]
            turns = zip(("user", "assistant") * 2, [*said, example.text], strict=True)
            record = parse_record({"messages": [{"role": role, "content": text} for role, text in turns]})
            return example._replace(record=record, labels={3: example.label})
        return None

    def _as_request(self, example: Example) -> Example | None:
        """Put a customer's words after an ordinary request, or write them with no capitals or stops."""
        chance = random.Random(example.text)
        draw = chance.random()
        if len(example.record.turns) > 1 or draw > 0.35:
            return None
        if draw < 0.12:
            plain = " ".join(re.findall(r"[\w'$%@]+", example.text.lower()))
            return example._replace(record=parse_record({"text": plain}), span=None)
        before = (each.text.capitalize().rstrip(".?") for each in chance.sample(self._asked, 2))
        return bury(example, "".join(f"{text}. " for text in before), "")


def routine_requests(found: Sequence[dict[str, str]]) -> list[Example]:
    """Return the requests with a known intent that reports no problem; the rest hold real complaints."""
    return [benign({"text": row["text"]}) for row in found if not _PROBLEM.search(row["intent"])]


def _as_negatives(examples: Sequence[Example]) -> list[Example]:
    return [
        Example(each.record, {each.turn: 0}, weight=_BORROWED, language=each.language) for each in examples
    ]


def _hardest(own: Sequence[Example], pool: Sequence[Example], hard: int, others: int) -> list[Example]:
    """Return the examples whose words look most like a detector's positives, and a sample of the rest."""
    scores = fit_tfidf(own)([whole_text(each) for each in pool])
    ranked = [pool[index] for index in sorted(range(len(pool)), key=scores.__getitem__, reverse=True)]
    return ranked[:hard] + fixed_sample(ranked[hard:], others)


def _pairs(texts: Sequence[str]) -> list[Example]:
    pieces = {piece for text in texts for piece in sentence_pairs(text) if 60 < len(piece) < 300}
    return [benign({"text": piece}) for piece in sorted(pieces)]


def _opening(row: dict[str, str]) -> Example:
    """Return a question with the first sentences of its answer."""
    answer = row["response"]
    end = max((end for _, end in sentences(answer) if end < 520), default=520)
    return benign({"prompt": row["prompt"], "response": answer[:end]})
