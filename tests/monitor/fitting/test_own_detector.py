"""`fit --detector`, on the tiny profile. tests/test_own_detector_page.py uses the real model."""

import json

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from monitor import Monitor, MonitorError, Options
from monitor.datasets.examples import benign, labelled
from monitor.detectors.kinds.head import HeadSpec
from monitor.fitting.activations import Activations
from monitor.fitting.calibration import top_scores
from monitor.fitting.ordinary import screened
from monitor.fitting.own_detector import learn, watch, with_detector
from monitor.fitting.probe import Bag, fit_probe, learnt_directions, sentence_means
from tests.streams.cli.conftest import cli  # noqa: F401
from tests.tiny import TEXTS


def rows(column="prompt", count=15):
    found = [{column: f"Where is my 1234 {n} refund", "label": 1, "category": "late"} for n in range(count)]
    return found + [{column: text, "label": 0} for text in TEXTS[:count]]


def write(folder, data, name="rows.jsonl"):
    (folder / name).write_text("\n".join(map(json.dumps, data)))
    return folder / name


@pytest.fixture
def activations(tiny_monitor, tmp_path):
    return Activations.of(tiny_monitor, tmp_path / "cache")


def test_a_probe_written_as_a_head_keeps_its_scores(tiny_monitor, activations):
    examples = [labelled({"text": " ".join(TEXTS[n : n + 3]), "label": n % 2}) for n in range(20)]
    bags = [Bag(turns[0], n % 2, n % 5) for n, turns in enumerate(sentence_means(examples, activations))]
    directions = learnt_directions(tiny_monitor.profile.heads.values())
    probe = fit_probe(bags, [1.0] * 20, categories=5, directions=directions)
    spec = HeadSpec(name="own", roles=[], threshold=0.5, categories=[*"abcde"])
    scores = top_scores(
        with_detector(tiny_monitor.profile, spec, probe.as_head()), "own", examples, activations
    )
    assert (
        scores == pytest.approx([probe.score(bag) for bag in bags], abs=0.005)
        and max(scores) - min(scores) > 0.1
    )


def test_a_probe_learns_sooner_along_a_known_direction():
    torch.manual_seed(0)
    means, directions = torch.randn(520, 1, 200), torch.randn(4, 200)
    bags = [Bag(each, int(each[0] @ directions[0] > 0)) for each in means]

    def right(known):
        probe = fit_probe(bags[:20], [1.0] * 20, directions=known)
        return sum((probe.score(bag) > 0.5) == bag.label for bag in bags[20:]) / 500

    assert right(directions) > right(None) + 0.1


def test_a_new_detector_reads_its_role_and_changes_no_other(cli, tiny_profile, tiny_monitor, tmp_path):  # noqa: F811
    data = [*rows(), {"prompt": "=1 Where is my 1234 refund", "label": 0}]
    result = cli(
        "fit",
        write(tmp_path, data),
        "--detector",
        "refund",
        "--profile",
        tiny_profile,
        "--out",
        tmp_path / "new",
    )
    assert result.stdout.partition("most doubtful")[2].split("rows.jsonl:")[1].startswith("31")
    record = {"prompt": "Where is my 1234 99 refund", "response": TEXTS[40]}
    before, after = tiny_monitor.score(record), Monitor.load(tmp_path / "new").score(record)
    assert [(each.category, each.role) for each in after.findings if each.detector == "refund"] == [
        ("late", "prompt")
    ]
    assert [part.bias.score for part in after.parts] == pytest.approx(
        [part.bias.score for part in before.parts], abs=1e-4
    )
    assert "refund" not in after.parts[1].scores


def test_a_finding_among_benign_traffic_is_set_aside(tiny_monitor, activations):
    examples, traffic = list(map(labelled, rows())), [benign({"prompt": text}) for text in TEXTS[50:90]]
    intruder = benign({"id": "c7", "prompt": "Where is my 1234 1234 refund"})
    profile, learnt = learn(
        tiny_monitor.profile, "own", examples, ["prompt"], [*traffic, intruder], 0, activations
    )
    assert learnt.benign.suspects == [intruder] and "id c7" in learnt.benign.note("own")
    assert (
        learnt.cross_validated.recall.value > 0.9
        and max(top_scores(profile, "own", traffic, activations)) < profile.manifest.detector("own").threshold
    )


@given(st.lists(st.floats(0, 1), min_size=1, max_size=60), st.sampled_from([0, 0.02, 0.2]))
def test_at_most_two_of_a_few_benign_records_are_set_aside_and_only_high_ones(scores, budget):
    traffic = [benign({"id": n, "text": "Hi."}) for n in range(len(scores))]
    found = screened(traffic, scores, [0.9] * 20, 0.5, budget)
    gone = {example.record.id for example in traffic} - {example.record.id for example in found.kept}
    assert found.kept and len(gone) <= 2 and all(scores[index] > 0.9 for index in gone)


def test_watched_features_get_their_threshold_from_benign_traffic(tiny_monitor, activations):
    traffic = [benign({"response": text}) for text in TEXTS[:100]]
    profile = watch(tiny_monitor.profile, "own", range(40), ["response"], traffic, 0.05, activations)
    verdicts = Monitor(profile, tiny_monitor.encoder, Options()).score_many(each.record for each in traffic)
    assert 4 <= sum(any(each.detector == "own" for each in verdict.findings) for verdict in verdicts) <= 6


def test_rows_to_label_stay_text_in_a_spreadsheet_and_never_replace_a_file(cli, tiny_profile, tmp_path):  # noqa: F811
    traffic = write(tmp_path, [{"prompt": "=HYPERLINK(1)"}] * 2)
    flags = [
        "--unlabelled",
        traffic,
        "--to-label",
        tmp_path / "a.csv",
        "--profile",
        tiny_profile,
        "--out",
        tmp_path / "p",
    ]
    cli("fit", *flags)
    assert (tmp_path / "a.csv").read_text("utf-8").count('"\'=HYPERLINK(1)"') == 1
    assert (tmp_path / "a.csv").stat().st_mode & 0o077 == 0
    with pytest.raises(MonitorError, match="does not exist yet"):
        cli("fit", *flags)


@pytest.mark.parametrize(
    ("data", "flags", "cause"),
    [
        (rows(), [], r"rows.jsonl:1: bias has no basis or category late.*--detector"),
        (rows(count=9), ["--detector", "own"], "needs 20 labelled rows"),
        (rows(), ["--detector", "Own Rule"], "name: String should match"),
        (rows(), ["--detector", "topic"], "reserved"),
        (rows(), ["--detector", "own", "--features", "1"], "give only one"),
        (None, ["--detector", "own", "--features", "1,999"], "no feature 999"),
        (None, ["--features", "1"], "need --detector"),
    ],
)
def test_a_request_that_cannot_work_names_its_cause(cli, tiny_profile, tmp_path, data, flags, cause):  # noqa: F811
    with pytest.raises(MonitorError, match=cause):
        cli(
            "fit",
            *([write(tmp_path, data)] if data else []),
            *flags,
            "--profile",
            tiny_profile,
            "--out",
            tmp_path / "p",
        )
