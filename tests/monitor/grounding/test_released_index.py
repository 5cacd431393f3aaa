"""An index that dfa7893 wrote from the sample notes, a PDF and a table, with the passages that it gave."""

import json
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from monitor.grounding import Grounder, IndexSettings, Search
from monitor.grounding.embedder import Embedder
from monitor.grounding.indexing import update_index
from monitor.grounding.options import MINILM

ARCHIVE = Path(__file__).parents[2] / "fixtures/index-dfa7893.tar.xz"


@pytest.fixture
def home(tmp_path):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="tar")
    return tmp_path / "home"


@pytest.fixture
def released(home):
    return json.loads((home.parent / "passages.json").read_text("utf-8"))


def contents(passages):
    return [(each["source"], each["section"], each["text"]) for each in passages]


def search(home, queries, passages):
    with closing(Grounder(IndexSettings(passages=passages), home)) as grounder:
        return [each.model_dump()["passages"] for each in grounder.ground_many([*map(Search, queries)])]


def test_it_gives_the_same_passages_and_becomes_private(home, released):
    assert home.stat().st_mode & 0o077
    for found, expected in zip(search(home, released["best"], 3), released["best"].values(), strict=True):
        assert contents(found) == contents(expected)
        # The embedder's precision depends on the processor.
        assert [each["score"] for each in found] == pytest.approx([e["score"] for e in expected], abs=0.005)
    assert [path for path in (home, *home.rglob("*")) if path.stat().st_mode & 0o077] == []


def test_it_opens_whole_and_can_be_added_to(home, released, tmp_path):
    assert sorted(contents(search(home, ["bank"], 50)[0])) == sorted(contents(released["all"]))
    (tmp_path / "new.txt").write_text("A stop payment costs $30.")
    report = update_index([tmp_path / "new.txt"], IndexSettings(), home)
    assert (report.embedded, report.outdated) == (1, True)
    added = [("new.txt", "", "A stop payment costs $30.")]
    assert sorted(contents(search(home, ["bank"], 50)[0])) == sorted(contents(released["all"]) + added)


def test_a_running_grounder_follows_a_rebuild_to_the_new_embedder(home, notes):
    with closing(Grounder(IndexSettings(), home)) as grounder:
        assert len(grounder.ground("How do I bake bread?").passages) == 5
        assert not update_index([notes], IndexSettings(), home, rebuild=True).outdated
        assert grounder.ground("How do I bake bread?").passages == []
        assert grounder.ground("When is an 8-K due?").passages[0].source == "form-8-k.md"


def test_an_index_made_with_a_copy_of_the_released_embedder_opens_with_no_setting(notes, tmp_path):
    update_index([notes], IndexSettings(embedder=str(Embedder(MINILM, "cpu").folder)), tmp_path)
    assert search(tmp_path, ["When is an 8-K due?"], 1)[0][0]["source"] == "form-8-k.md"
