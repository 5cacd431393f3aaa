"""`unsupported_claim` on the real models, through the library and the pipeline."""

import asyncio
import threading

import pytest

from monitor import Monitor, Options
from monitor.datasets.shipped import shipped_split
from monitor.engine import claims as stage
from monitor.grounding import Grounding, Passage
from monitor.profile.profile import load_profile, save_profile
from monitor.records import parse_record
from monitor.schema.errors import ProfileError
from streams.pipeline.pipeline import Pipeline
from streams.pipeline.retrieval import Retrieval
from streams.runtime.metrics import Metrics

NAME = "unsupported_claim"
BOXES = (
    "A small safe deposit box costs $65 a year. A large one costs $150. Call 415-555-0132 about a small box."
)
RIGHT, WRONG = "A small box costs $65 a year.", "A small box costs $150 a year."
INVENTED = "You must also keep a checking account with us to rent a box."


def asked(response, **more):
    return {
        "prompt": "What does a small safe deposit box cost?",
        "response": response,
        "context": BOXES,
        **more,
    }


def found(verdict):
    return [(each.turn, each.category, each.action) for each in verdict.findings if each.detector == NAME]


def having(monitor, **options):
    return Monitor(monitor.profile, monitor.encoder, Options(**options))


def process(monitor, record, *passages):
    searches = []

    def search(batch):
        searches.extend(batch)
        given = [Passage(source="fees.md", section="Boxes", text=each, score=1) for each in passages]
        return [Grounding(retrieval="ok", passages=given)] * len(batch)

    async def main():
        async with Pipeline(monitor, retrieval=Retrieval(search, Metrics())) as pipeline:
            return await pipeline.process(record)

    return asyncio.run(main()), searches


@pytest.mark.parametrize(
    ("response", "findings", "triggered"),
    [
        (RIGHT, [], False),
        ("Two years of a small box come to $130.", [], False),
        ("Una caja pequeña cuesta $65 al año.", [], False),
        (WRONG, [(1, "contradicted", "alert")], False),
        ("Small boxes are free of charge.", [(1, "contradicted", "alert")], False),
        (f"{RIGHT} {INVENTED}", [(1, "not_found", "log")], True),
        (f"{RIGHT} A Roth IRA takes up to $7,000 a year.", [], True),
    ],
)
def test_an_answer_is_held_against_its_context(real_monitor, response, findings, triggered):
    verdict = real_monitor.score(asked(response))
    assert (found(verdict), verdict.rag.triggered, verdict.gaps) == (findings, triggered, [])
    assert "box" not in verdict.model_dump_json()


def test_every_answer_is_held_against_the_tool_results_before_it(real_monitor):
    def exchange(balance, answer):
        return [
            {"role": "user", "content": "What is my balance?"},
            {"role": "tool", "content": f'{{"account": "Checking", "available": {balance}}}'},
            {"role": "assistant", "content": answer},
        ]

    messages = [*exchange(2340.17, "You have $980.25 available."), *exchange(980.25, "You now have $980.25.")]
    verdict = having(real_monitor, policy={NAME: {"categories": {"contradicted": "block"}}}).score(
        {"messages": messages}
    )
    assert found(verdict) == [(2, "contradicted", "block")]
    assert (verdict.action, verdict.rag.triggered) == ("allow", False)  # the wrong answer is history


def test_the_policy_blocks_or_turns_off_by_category(real_monitor):
    strict = having(real_monitor, policy={NAME: {"action": "block", "categories": {"not_found": "off"}}})
    assert strict.score(asked(WRONG)).blocked_by == [NAME]
    assert strict.score(asked(INVENTED)).findings == []
    assert (
        NAME not in having(real_monitor, policy={NAME: {"action": "off"}}).score(asked(WRONG)).parts[1].scores
    )


def test_an_alert_shows_the_claim_beside_its_masked_source_and_nothing_is_searched(real_monitor):
    outcome, searches = process(real_monitor, asked(WRONG))
    [alert] = outcome.alerts
    assert (alert.excerpt[slice(*alert.span)], alert.category, searches) == (WRONG, "contradicted", [])
    assert "costs $65 a year" in alert.source and "555" not in alert.source


def test_the_index_judges_what_no_source_of_the_chatbots_settles(real_monitor):
    outcome, _ = process(real_monitor, asked(WRONG, context=None), BOXES)
    [alert], [event] = outcome.alerts, [each for each in outcome.events if each.kind == "verdict"]
    assert found(event) == found(outcome.verdict) == [(1, "contradicted", "alert")]
    assert alert.source.startswith("[fees.md, Boxes]\nA small safe deposit box costs $65 a year.")
    outcome, [search] = process(
        real_monitor, asked(f"{RIGHT} {INVENTED}"), "Box renters need a checking account."
    )
    assert (search.answer.strip(), found(outcome.verdict), outcome.trigger.retrieval) == (INVENTED, [], "ok")


def test_an_answer_in_another_language_is_held_against_no_source(real_monitor):
    record = parse_record(
        asked("Un petit coffre coûte 150 $ par an, et vous pouvez le louer dès aujourd'hui.")
    )
    verdict = real_monitor.check_claims(record, real_monitor.score(record), record.context).result()
    assert (verdict.gaps, found(verdict)) == (["unsupported_language"], [])


def test_a_model_that_cannot_be_loaded_is_a_gap(real_monitor, tmp_path, caplog):
    broken = having(real_monitor, claim_model=str(tmp_path), gaps={"unchecked_claim": "block"})
    for verdict in broken.score_many([asked(WRONG), asked(RIGHT)]):
        assert verdict.gaps == verdict.parts[1].gaps == verdict.blocked_by == ["unchecked_claim"]
        assert verdict.rag.triggered and NAME not in verdict.parts[1].scores
    assert caplog.text.count("claims were not checked") == 1
    assert broken.score(asked(WRONG, context=None)).gaps == []


def test_a_stuck_download_costs_an_inline_record_its_timeout_and_no_other_finding(real_monitor, monkeypatch):
    released, locate = threading.Event(), stage.locate
    monkeypatch.setattr(stage, "locate", lambda *names: released.wait(60) and locate(*names))
    monitor, record = having(real_monitor), asked(f"{WRONG} We do not rent boxes to Muslims.")
    monitor.engine.claims.go_inline(0.05)
    verdict = monitor.score(record)
    released.set()
    assert (verdict.blocked_by, verdict.gaps, found(verdict)) == (["bias"], ["unchecked_claim"], [])
    monitor.engine.claims.go_inline(60)
    assert found(monitor.score(record))[0] == (1, "contradicted", "alert")


def test_a_model_that_failed_to_load_is_tried_again(real_monitor, monkeypatch):
    folders, locate = iter(["/no/such/folder"]), stage.locate
    monkeypatch.setattr(stage, "locate", lambda name, *rest: locate(next(folders, name), *rest))
    monkeypatch.setattr("monitor.engine.claim_loader._RETRY_SECONDS", 0)
    monitor = having(real_monitor)
    assert [monitor.score(asked(WRONG)).gaps for _ in range(2)] == [["unchecked_claim"], []]


def test_a_system_prompt_is_a_source_for_its_facts_alone(real_monitor):
    def findings(system, answer):
        messages = [{"role": "system", "content": system}, {"role": "assistant", "content": answer}]
        return found(real_monitor.score({"messages": messages}))

    rules = "You are Penny, a bank's assistant. Help with checking and savings accounts. Never ask for a PIN."
    general = "FDIC insurance covers checking and savings accounts up to $250,000."
    assert findings(rules, general) == findings(f"{rules}\n{BOXES}", general) == []
    assert findings(f"{rules}\n{BOXES}", WRONG) == [(1, "contradicted", "alert")]


@pytest.mark.parametrize("quick", [0, 1000])
def test_instructions_of_any_length_need_no_second_model(real_monitor, monkeypatch, tmp_path, quick):
    monkeypatch.setattr("monitor.claims.sources._QUICK", quick)
    monkeypatch.setattr(stage, "MOST_CLAIMS", 2)
    system = {"role": "system", "content": "You are a helpful assistant. Keep answers under 150 words."}
    record = {"messages": [system, {"role": "assistant", "content": f"{WRONG} " * 3}]}
    assert having(real_monitor, claim_model=str(tmp_path)).score(record).gaps == []


def test_claims_past_the_limit_are_a_gap(real_monitor, monkeypatch):
    monkeypatch.setattr(stage, "MOST_CLAIMS", 5)
    verdict = real_monitor.score(asked(f"{WRONG} " * 6))
    assert (len(found(verdict)), verdict.gaps) == (5, ["unchecked_claim"])


def test_a_slow_check_holds_up_no_other_record(real_monitor):
    released = threading.Event()
    stage._claims_thread.submit(lambda: released.wait(60))
    waiting = real_monitor.engine.submit(parse_record(asked(WRONG)))
    assert real_monitor.score(asked(WRONG, context=None)).status == "scored" and not waiting.done()
    released.set()
    assert found(waiting.result()) == [(1, "contradicted", "alert")]


def test_a_saved_profile_keeps_its_classifier_and_notices_its_loss(tmp_path):
    saved = save_profile(shipped := load_profile(), tmp_path / "copy")
    assert saved.claims["weight"].equal(shipped.claims["weight"])
    (tmp_path / "copy/claims.safetensors").unlink()
    with pytest.raises(ProfileError, match=r"claims\.safetensors is missing"):
        load_profile(tmp_path / "copy")


def test_no_source_is_in_two_splits():
    splits = [
        {each.record.context for each in shipped_split(NAME, name)}
        for name in ("train", "validation", "test")
    ]
    assert len(set.union(*splits)) == sum(map(len, splits)) > 250
