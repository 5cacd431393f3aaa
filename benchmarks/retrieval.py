"""How often retrieval finds the right passage, and how fast it indexes and answers.

    python -m benchmarks.retrieval DOCUMENTS [--home DIR] [--set tune] [--embedder MODEL]

docs/retrieval.md lists the documents. A passage is right if it comes from the question's `source` and matches
its `evidence`, a regular expression. Tune on the set `tune`, never on `report`, `unrelated` or `uncovered`.
"""

import argparse
import json
import re
import resource
import statistics
import tempfile
import time
from pathlib import Path

from monitor.grounding import Grounder, IndexSettings, Search
from monitor.grounding.indexing import update_index

QUESTIONS = Path(__file__).with_name("retrieval_questions.jsonl")
EXAMPLE = "What are the current SEC requirements for Form 8-K filing deadlines?"
ANSWER = "You have 60 days to tell us, and the fee is at most $50."


def measure_indexing(documents: Path, settings: IndexSettings, home: Path) -> None:
    started = time.perf_counter()
    report = update_index([documents], settings, home)
    seconds = time.perf_counter() - started
    print(f"index: {report.embedded} of {report.chunks} passages embedded in {seconds:.1f} s")
    for path, cause in report.failed.items():
        print(f"  failed: {path}: {cause}")


def measure_queries(grounder: Grounder, questions: list[dict[str, str]]) -> None:
    started = time.perf_counter()
    if (first := grounder.warm()).retrieval != "ok":
        raise SystemExit(first.retrieval_error)
    print(f"first query, with loading: {time.perf_counter() - started:.1f} s")
    places, seconds, empty = [], [], 0
    for row in questions:
        started = time.perf_counter()
        passages = grounder.ground(row["question"]).passages
        seconds.append(time.perf_counter() - started)
        empty += not passages
        right = (
            place
            for place, each in enumerate(passages, 1)
            if each.source == row["source"] and re.search(row["evidence"], " ".join(each.text.split()))
        )
        places.append(next(right, 0))
        if not places[-1]:
            print(f"  missed: {row['question']}")
    print(f"right passage first: {places.count(1)} of {len(places)}")
    print(f"right passage in the top five: {sum(map(bool, places))} of {len(places)}")
    print(f"no passage at all: {empty} of {len(places)}")
    print(f"query: median {statistics.median(seconds) * 1000:.0f} ms, slowest {max(seconds) * 1000:.0f} ms")


def measure_floor(grounder: Grounder, questions: list[dict[str, str]]) -> None:
    for name in ("unrelated", "uncovered"):  # not about finance; about finance, but not in the documents
        found = grounder.ground_many([Search(row["question"]) for row in questions if row["set"] == name])
        print(f"{name} questions with no passage: {sum(not each.passages for each in found)} of {len(found)}")


def measure_throughput(grounder: Grounder, questions: list[dict[str, str]]) -> None:
    """Time searches whose queries are not cached, and check that batches change no result."""
    searches = [Search(row["question"], ANSWER) for row in questions]
    singly = [grounder.ground(*search) for search in searches]
    for size in (1, 128):
        grounder.close()  # empties the cache of queries
        grounder.warm()
        started, cpu = time.perf_counter(), time.process_time()
        batches = (searches[start : start + size] for start in range(0, len(searches), size))
        found = [each for batch in batches for each in grounder.ground_many(batch)]
        seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
        same = sum(a == b for a, b in zip(found, singly, strict=True))
        print(
            f"batches of {size}: {len(found) / seconds:.0f} searches a second, "
            f"{cpu / len(found) * 1000:.1f} ms of CPU each; {same} of {len(found)} as when searched singly"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("documents", type=Path)
    parser.add_argument("--home", type=Path, help="keep the index here, to use it again")
    parser.add_argument("--set", choices=["report", "tune"], default="report")
    parser.add_argument("--embedder", help="a model to measure in place of the default")
    arguments = parser.parse_args()
    settings = IndexSettings(embedder=arguments.embedder)
    questions = [json.loads(line) for line in QUESTIONS.read_text("utf-8").splitlines()]
    with tempfile.TemporaryDirectory() as scratch:
        home = arguments.home or Path(scratch)
        measure_indexing(arguments.documents, settings, home)
        grounder = Grounder(settings, home)
        measure_queries(grounder, [row for row in questions if row["set"] == arguments.set])
        measure_floor(grounder, questions)
        measure_throughput(grounder, questions[:128])
        for days in ("ten", "four"):
            found = grounder.ground(EXAMPLE, f"A company must file within {days} business days.")
            print(f"Form 8-K in {days} business days: unsupported {found.unsupported_figures}")
        grounder.close()
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MiB")


if __name__ == "__main__":
    main()
