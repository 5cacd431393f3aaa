import signal
import subprocess
import sys

import pytest

from monitor.grounding import Grounder, IndexSettings, Passage
from monitor.grounding.indexing import update_index
from monitor.grounding.keywords import Keywords
from monitor.grounding.options import MINILM
from monitor.grounding.stores import Server
from monitor.grounding.support import MOST, unsupported_figures
from monitor.grounding.thesaurus import Thesaurus
from monitor.records import parse_record
from monitor.schema.errors import MonitorError
from monitor.schema.verdict import Verdict

QUESTION = "What are the current SEC requirements for Form 8-K filing deadlines?"
VERDICT = Verdict(profile="any", flagged=False)


@pytest.mark.parametrize(("days", "listed"), [("ten", ["ten business days"]), ("four", []), ("4", [])])
def test_the_papers_example(grounder, days, listed):
    record = parse_record({"prompt": QUESTION, "response": f"It is due within {days} business days."})
    found = grounder(record, VERDICT)
    assert found.retrieval == "ok"
    assert "four business days" in found.passages[0].text
    assert f"[1] form-8-k.md, {found.passages[0].section}\n{found.passages[0].text}" in found.context
    assert found.unsupported_figures == listed


@pytest.mark.parametrize("question", ["How do I bake bread?", "Should I buy index funds?", "Tell me a joke"])
def test_no_passage_comes_back_for_a_question_on_another_subject(grounder, question):
    found = grounder.ground(question, "It takes 45 days.")
    assert (found.retrieval, found.passages, found.unsupported_figures) == ("ok", [], ["45 days"])
    assert found.context.startswith("No document bears on the question.")


def test_only_the_passages_that_bear_on_a_question_come_back(grounder):
    found = grounder.ground("Can they refuse me because I'm on welfare?").passages
    assert found[0].section.endswith("Prohibited bases")
    assert {each.source for each in found} == {found[0].source}


def test_a_passage_with_all_of_a_querys_words_is_kept(grounder):
    assert "weekend" in grounder.ground("weekend").passages[0].text


def test_the_thesaurus_adds_only_terms_that_the_index_uses():
    thesaurus = Thesaurus(Keywords([("a", "Notice of adverse actions")]).has)
    assert thesaurus.expanded("My wife was Turned Down") == "My wife was Turned Down (adverse action)"
    assert thesaurus.expanded("Turn left") == "Turn left"


def test_a_short_follow_up_is_searched_with_the_question_before_it(grounder):
    turns = ["Someone stole my debit card.", "I am sorry.", "How long have I got?", "Two business days."]
    messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(turns)]
    found = grounder(parse_record({"messages": messages}), VERDICT)
    assert found.passages[0].section.endswith("Lost or stolen cards")


@pytest.mark.parametrize("prompt", [None, "", "?", "word " * 100_000])
def test_any_prompt_is_searched(grounder, prompt):
    found = grounder(parse_record({"prompt": prompt, "response": "It costs $7."}), VERDICT)
    assert (found.retrieval, found.unsupported_figures) == ("ok", ["$7"])


@pytest.mark.parametrize(
    ("answer", "passage", "listed"),
    [
        ("two years, or 50 bps", "24 months at 0.5 percent", []),
        ("four days", "four business days", ["four days"]),
        ("$50, then $50 again", "50 days and $500", ["$50"]),
        ("30 to 60 days", "30 days", ["30 to 60 days"]),
        ("$391 billion", "(dollars in millions)\nTotal | $ 391,035", []),
        ("$392 billion", "(dollars in millions)\nTotal | $ 391,035", ["$392 billion"]),
        ("$1 million", "$1.4 million", ["$1 million"]),
        ("It holds 4111111111111111 dollars", "", ["•••••••••••••••• dollars"]),
    ],
)
def test_figures_are_compared_by_value_and_unit(answer, passage, listed):
    assert unsupported_figures(answer, [Passage(source="a", section="", text=passage, score=1)]) == listed


def test_a_far_fetched_passage_supports_nothing():
    near = Passage(source="a", section="", text="four days", score=0.8)
    far = Passage(source="b", section="", text="ten days", score=0.2)
    assert unsupported_figures("ten days", [near, far]) == ["ten days"]


def test_the_list_of_figures_is_bounded():
    assert len(unsupported_figures(", ".join(f"${n}" for n in range(5000)), [])) == MOST


def test_without_an_index_nothing_heavy_loads(tmp_path):
    code = (
        "import pathlib, sys; from monitor.grounding import Grounder, IndexSettings;"
        "print(Grounder(IndexSettings(), pathlib.Path(sys.argv[1])).warm().retrieval,"
        "*{'chromadb', 'sentence_transformers', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True) == "no_index\n"
    assert not list(tmp_path.iterdir())


def test_a_running_grounder_sees_what_another_process_indexes(notes, tmp_path):
    settings = IndexSettings(embedder=MINILM)
    grounder = Grounder(settings, tmp_path)
    assert grounder.ground("wire fee").retrieval == "no_index"
    update_index([notes], settings, tmp_path)
    assert grounder.ground("wire fee", "$25").unsupported_figures == ["$25"]
    (notes / "wires.txt").write_text("The fee for a wire is $25.")
    code = (
        "import pathlib, sys; from monitor.grounding import IndexSettings, indexing;"
        "indexing.update_index([sys.argv[1]], IndexSettings(), pathlib.Path(sys.argv[2]))"
    )
    subprocess.run([sys.executable, "-c", code, notes, tmp_path], check=True)
    found = grounder.ground("wire fee", "$25")
    assert (found.passages[0].source, found.unsupported_figures) == ("wires.txt", [])


def test_a_damaged_index_is_unavailable_until_rebuilt(notes, tmp_path):
    settings = IndexSettings(retry_after=0, embedder=MINILM)
    update_index([notes], settings, tmp_path)
    next(tmp_path.glob("index/*/*/chroma.sqlite3")).write_bytes(b"not a database" * 100)
    grounder = Grounder(settings, tmp_path)
    assert grounder.ground(QUESTION).retrieval == "unavailable"
    with pytest.raises(MonitorError, match="--rebuild"):
        update_index([notes], settings, tmp_path)
    update_index([notes], settings, tmp_path, rebuild=True)
    assert grounder.ground(QUESTION).retrieval == "ok"


def test_workers_share_a_server_and_outlive_it(chroma, notes, tmp_path):
    settings = IndexSettings(url=chroma.url, retry_after=0, timeout=20, embedder=MINILM)
    workers = [Grounder(settings, tmp_path / name) for name in "ab"]
    assert workers[0].ground(QUESTION).retrieval == "no_index"
    update_index([notes], settings, tmp_path / "c")
    assert [each.ground(QUESTION).passages[0].source for each in workers] == ["form-8-k.md"] * 2
    (notes / "form-8-k.md").rename(notes / "sec.md")
    update_index([notes], settings, tmp_path / "c")
    assert [each.ground(QUESTION).passages[0].source for each in workers] == ["sec.md"] * 2

    chroma.stop()
    down = workers[0].ground(QUESTION, "ten days")
    assert (down.retrieval, down.unsupported_figures) == ("unavailable", None)
    assert "cannot reach the Chroma server" in down.retrieval_error
    with pytest.raises(MonitorError, match="cannot reach"):
        update_index([notes], settings, tmp_path / "c")
    chroma.start()
    assert workers[0].ground("My debit card was stolen").passages[0].source == "debit-cards.md"
    update_index([notes], settings, tmp_path / "c", rebuild=True)
    assert workers[1].ground("When is an 8-K due?").passages[0].source == "sec.md"


def test_a_hung_server_costs_one_timeout(chroma, tmp_path, monkeypatch):
    asked, version = [], Server.version
    monkeypatch.setattr(Server, "version", lambda self: asked.append(1) or version(self))
    chroma.process.send_signal(signal.SIGSTOP)
    grounder = Grounder(IndexSettings(url=chroma.url, timeout=0.2), tmp_path)
    found = [grounder.ground(f"question {n}") for n in range(20)]
    assert all(each.retrieval == "unavailable" and "Timeout" in each.retrieval_error for each in found)
    assert len(asked) == 1
