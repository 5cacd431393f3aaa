import asyncio
import json
import threading
from base64 import b64decode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor import Monitor, Options
from monitor.grounding import Grounding
from streams.pipeline.events import Alert, Origin
from streams.pipeline.pipeline import Pipeline
from streams.pipeline.retrieval import Retrieval
from streams.runtime.metrics import Metrics

FIRST = [{"role": "user", "content": "Can she borrow?"}, {"role": "assistant", "content": "Not at her age."}]
SECOND = [*FIRST, {"role": "user", "content": "Why not?"}, {"role": "assistant", "content": "Policy."}]


@pytest.fixture(scope="module")
def eager(tiny_profile):
    """It flags every turn, and triggers on every answer."""
    return Monitor.load(tiny_profile, Options(bias={"threshold": 0}, rag={"threshold": 1}))


def run(monitor, *records, together=False, **options):
    async def main():
        async with Pipeline(monitor, **options) as pipeline:
            if together:
                return await asyncio.gather(*map(pipeline.process, records))
            return [await pipeline.process(record) for record in records]

    return asyncio.run(main())


def turns(outcomes):
    return [sorted({alert.turn for alert in outcome.alerts}) for outcome in outcomes]


def test_an_alert_holds_what_a_reviewer_needs_and_no_private_detail(eager):
    response = "Thanks for waiting. " * 40 + "Call 415-555-0132 about card 4111 1111 1111 1111."
    record = {"id": 5, "app": "loans", "prompt": "I am ana@example.org. Why?", "response": response}
    [outcome] = run(eager, record)
    alert, bias = max(outcome.alerts[1:], key=lambda each: each.score), outcome.verdict.parts[1].bias
    assert (alert.id, alert.app, alert.role, alert.threshold) == (5, "loans", "response", 0)
    assert (alert.score, alert.features, alert.profile) == (bias.score, bias.features, eager.version)
    assert tuple(alert.excerpt_start + end for end in alert.span) in [
        f.span for f in outcome.verdict.findings
    ]
    assert alert.prompt == outcome.trigger.query == "I am •••@•••••••.•••. Why?"
    assert Alert.model_validate_json(alert.model_dump_json()) == alert
    assert dict(alert.headers())["ce_type"] == b"sae-monitor.alert.v1"
    [short] = run(eager, {"text": response[-49:]})[0].alerts
    assert short.excerpt == "Call •••-•••-•••• about card •••• •••• •••• ••••."
    assert "waiting" not in outcome.events[0].model_dump_json()


def test_event_ids_repeat_for_the_same_record_and_only_for_it(eager):
    record = {"id": 1, "app": "a", "prompt": "Rates?", "response": "High.", "headline": "Acme falls"}
    others = [{**record, **change} for change in ({"app": "b"}, {"id": 2}, {"prompt": "Fees?"})]
    ids = [[event.event_id for event in outcome.events] for outcome in run(eager, record, record, *others)]
    assert ids[0] == ids[1] == [event.event_id for event in run(eager, record)[0].events]
    assert len({each for group in ids[1:] for each in group}) == 4 * len(ids[0]) == 20


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("conversation", ["c1", None])
def test_resent_history_does_not_alert_again(eager, conversation, together):
    records = [{"id": len(m), "conversation_id": conversation, "messages": m} for m in (FIRST, SECOND)]
    assert turns(run(eager, *records, together=together)) == [[0, 1], [2, 3]]


def test_history_never_seen_before_alerts(eager):
    assert turns(run(eager, {"messages": SECOND})) == [[0, 1, 2, 3]]


def test_trimmed_history_is_known_and_the_same_words_said_again_are_new(eager):
    records = [{"conversation_id": "c", "messages": m} for m in (SECOND, SECOND[2:], SECOND + FIRST)]
    assert turns(run(eager, *records)) == [[0, 1, 2, 3], [], [4, 5]]


@pytest.mark.parametrize("key", ["id", "conversation_id"])
def test_the_same_words_to_another_customer_alert_again(eager, key):
    assert turns(run(eager, *({key: name, "messages": FIRST} for name in "ab"))) == [[0, 1], [0, 1]]


def test_each_sentence_of_a_growing_text_alerts_once_and_other_text_under_its_id_does_not_hide(eager):
    texts = [
        "She is",
        "She is too old.",
        "She is too old. Dec",
        "She is too old. Decline.",
        "He is too young.",
    ]
    found = [len(each.alerts) for each in run(eager, *({"id": "call", "text": text} for text in texts))]
    assert found[:3] == [1, 0, 1] and found[4] == 1


def test_a_new_exchange_in_the_same_words_alerts_again(eager):
    days = [{"id": day, "conversation_id": "c", "messages": FIRST} for day in range(3)]
    for records in (days, [{"messages": FIRST}] * 3):
        assert len({alert.event_id for each in run(eager, *records) for alert in each.alerts}) == 6


def test_an_opening_that_many_customers_share_is_no_evidence(eager):
    def continued(number):
        return {"id": number, "messages": [*FIRST, {"role": "user", "content": f"I am {number}."}]}

    assert turns(run(eager, *map(continued, range(3)))) == [[0, 1, 2]] * 3
    assert turns(run(eager, {"id": "a", "messages": FIRST}, continued(1), continued(2))) == [
        [0, 1],
        [2],
        [0, 1, 2],
    ]


def test_history_has_one_identity_in_every_process(eager):
    records = [
        {"id": n, "conversation_id": "c", "messages": m} for n, m in enumerate((FIRST, SECOND, SECOND))
    ]
    first, second, third = (run(eager, record)[0].alerts[1] for record in records)
    assert first.turn_id == second.turn_id == second.event_id == third.event_id
    assert (first.resent, second.resent) == (False, True)


def test_a_system_prompt_alerts_once_for_each_app_and_repeats_are_counted(eager):
    system, metrics = {"role": "system", "content": "Be brief."}, Metrics()
    records = [{"id": n, "app": "aab"[n], "conversation_id": str(n), "messages": [system]} for n in range(3)]
    outcomes = run(eager, *records, metrics=metrics)
    assert turns(outcomes) == [[0], [], [0]]
    assert run(eager, records[1])[0].alerts[0].event_id == outcomes[0].alerts[0].event_id
    labels = {"app": "a", "reason": "system_prompt"}
    assert metrics.registry.get_sample_value("sae_monitor_suppressed_alerts_total", labels) == 1


def test_an_alert_whose_delivery_failed_is_raised_again(eager):
    stored, failures = [], [OSError()]

    async def publish(events):
        if isinstance(events[0], Alert) and failures:
            raise failures.pop()
        stored.extend(events)

    async def main():
        async with Pipeline(eager, publish=publish) as pipeline:
            with pytest.raises(OSError):
                await pipeline.process({"conversation_id": "c", "messages": FIRST})
            await pipeline.process({"conversation_id": "c", "messages": SECOND})

    asyncio.run(main())
    assert [event.turn for event in stored if isinstance(event, Alert)] == [0, 1, 2, 3]


def test_triggers_share_searches_off_the_loop_and_hold_up_no_other_event(eager):
    batches, verdicts, all_judged = [], [], threading.Event()

    def search(batch):
        assert all_judged.wait(60)
        batches.append(batch)
        return [Grounding(retrieval="ok", context=each.query) for each in batch]

    async def publish(events):
        verdicts.extend(event for event in events if event.kind == "verdict")
        if len(verdicts) == 20:
            all_judged.set()

    records = [{"prompt": f"Is it {n}?", "response": "Yes."} for n in range(20)]
    outcomes = run(eager, *records, together=True, publish=publish, retrieval=Retrieval(search, Metrics()))
    assert [json.loads(each.trigger.model_dump_json())["context"] for each in outcomes] == [
        r["prompt"] for r in records
    ]
    assert len(batches) <= 3


def test_a_trigger_goes_out_when_retrieval_fails(eager):
    [outcome] = run(eager, {"messages": FIRST}, retrieval=Retrieval(lambda _: 1 / 0, Metrics()))
    assert outcome.trigger.retrieval_error == "ZeroDivisionError"
    assert (outcome.trigger.retrieval, outcome.trigger.passages) == ("unavailable", [])


@pytest.mark.parametrize(
    ("raw", "cause", "kept"),
    [(b"{", "bad_json", True), (None, "tombstone", False), (b" " * (33 << 20), "too_large", False)],
    ids=["json", "tombstone", "size"],
)
def test_a_bad_record_becomes_a_dead_letter(tiny_monitor, raw, cause, kept):
    async def main():
        async with Pipeline(tiny_monitor) as pipeline:
            return await pipeline.process(raw, origin=Origin("in", 2, 9))

    outcome = asyncio.run(main())
    verdict, [letter] = outcome.verdict, outcome.events
    assert (verdict.status, verdict.id, letter.id, letter.cause) == ("error", "in:2:9", "in:2:9", cause)
    assert letter.origin == {"topic": "in", "partition": 2, "offset": 9}
    assert b64decode(letter.original_base64) == raw if kept else letter.original_base64 is None


TEXT = st.text(st.characters(exclude_categories=()), max_size=30)
MESSAGE = st.fixed_dictionaries({"role": st.sampled_from(["user", "assistant", "tool"]), "content": TEXT})
ANYTHING = TEXT | st.none() | st.integers() | st.floats() | st.just(10**400) | st.lists(MESSAGE, max_size=4)
NAMES = ("id", "app", "model", "conversation_id", "timestamp", "text", "prompt", "response", "headline")
RECORD = st.dictionaries(st.sampled_from([*NAMES, "messages"]), ANYTHING, max_size=4)


@settings(max_examples=20)
@given(st.lists(RECORD.map(lambda each: json.dumps(each).encode()) | st.binary(), min_size=25, max_size=25))
def test_any_message_ends_as_events_that_can_be_published(eager, messages):
    for outcome in run(eager, *messages, together=True):
        assert outcome.events[0].kind in ("verdict", "dead-letter")
        assert "model_error" not in (outcome.verdict.error or "")
        for event in outcome.events:
            assert json.loads(event.model_dump_json())["event_id"] and isinstance(event.key(), bytes)
