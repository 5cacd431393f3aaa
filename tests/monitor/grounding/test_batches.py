import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from chromadb import Collection
from torch.overrides import TorchFunctionMode

from monitor.grounding import Grounder, IndexSettings, Search, ranking, search_for
from monitor.records import parse_record

QUESTIONS = Path(__file__).parents[3] / "benchmarks/retrieval_questions.jsonl"
SEARCHES = [
    Search(json.loads(line)["question"], "It takes ten business days and costs $50.")
    for line in QUESTIONS.read_text("utf-8").splitlines()[:40]
]


@pytest.fixture
def fresh(notes_home):
    with closing(Grounder(IndexSettings(passages=3, min_similarity=-1), notes_home)) as grounder:
        yield grounder


def test_a_batch_gives_what_single_searches_give(fresh):
    odd = [Search(""), Search("word " * 5000), Search("half an emoji \ud83d", "$7"), SEARCHES[0]]
    singly = [fresh.ground(*search) for search in SEARCHES + odd]
    fresh.close()  # empties the cache
    assert fresh.ground_many(SEARCHES + odd) == singly
    assert {each.retrieval for each in singly} == {"ok"}
    assert fresh.ground_many([]) == []


def test_a_batch_asks_chroma_once_and_only_for_new_queries(fresh, monkeypatch):
    fresh.ground(*SEARCHES[0])
    calls, query, get = Counter(), Collection.query, Collection.get

    def counted_query(self, vectors, **options):
        calls.update(query=1, vectors=len(vectors))
        return query(self, vectors, **options)

    monkeypatch.setattr(Collection, "query", counted_query)
    monkeypatch.setattr(Collection, "get", lambda *a, **k: calls.update(get=1) or get(*a, **k))
    fresh.ground_many(SEARCHES * 2)
    fresh.ground_many(SEARCHES)
    assert calls == {"query": 1, "vectors": len(SEARCHES) - 1, "get": 1}


def test_a_batch_may_be_larger_than_the_cache(fresh, monkeypatch):
    monkeypatch.setattr("monitor.grounding.retriever._CACHED", 2)
    monkeypatch.setattr("monitor.grounding.retriever._MOST_IDS", 2)
    first = fresh.ground_many(SEARCHES[:6])
    assert fresh.ground_many(SEARCHES[:6]) == first
    assert [len(each.passages) for each in first] == [3] * 6


def test_every_search_of_a_failed_batch_gets_a_result(tmp_path):
    found = Grounder(IndexSettings(), tmp_path).ground_many(SEARCHES[:3])
    assert [each.retrieval for each in found] == ["no_index"] * 3


def test_torch_is_used_only_through_run_model(notes_home, grounder):
    used = []

    class Watch(TorchFunctionMode):  # sees only the thread that enters it
        def __torch_function__(self, function, types, args=(), kwargs=None):
            used.append(function)
            return function(*args, **(kwargs or {}))

    expected = grounder.ground_many(SEARCHES[:8])
    with ThreadPoolExecutor(1) as thread, Watch():
        elsewhere = Grounder(IndexSettings(), notes_home, run_model=lambda work: thread.submit(work).result())
        with closing(elsewhere):
            assert elsewhere.ground_many(SEARCHES[:8]) == expected
    assert used == []


@pytest.mark.parametrize("seed", range(20))
def test_the_shortlist_holds_the_best_chunks(seed):
    draw, shortlister = np.random.default_rng(seed), ranking.Shortlister(ranking.FOR_OTHERS)
    vectors = draw.normal(size=(101, 64)).astype(np.float32)
    query, *embeddings = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    chunks = {str(n): (each, draw.random(), draw.uniform(-0.2, 0.06)) for n, each in enumerate(embeddings)}
    best = sorted(
        chunks, key=lambda each: -ranking.FOR_OTHERS.score(chunks[each][0] @ query, *chunks[each][1:])
    )
    for chunk_id, (embedding, _, prior) in chunks.items():
        if chunk_id != best[seed]:  # as for a chunk that is being added to a server
            shortlister.add(chunk_id, embedding, prior)
    # Chroma's search is approximate, so `nearest` may lack some of the best.
    matches, nearest = {each: chunks[each][1] for each in chunks}, list(chunks)[:50]
    assert set(best[:5]) <= set(kept := shortlister.shortlist(query, matches, nearest, 5))
    assert len(kept) < 50


@pytest.mark.parametrize(
    ("fields", "search"),
    [
        ({"prompt": "When is it due?", "response": "In May."}, ("When is it due?", "In May.")),
        ({"response": "In May."}, ("In May.", "In May.")),
        ({"prompt": "When is it due?"}, ("When is it due?", "")),
        ({"headline": "Rates rise"}, ("Rates rise", "")),
    ],
)
def test_a_records_search(fields, search):
    assert search_for(parse_record(fields)) == search
