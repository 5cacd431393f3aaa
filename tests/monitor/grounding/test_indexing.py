import pytest
from filelock import FileLock

from monitor.grounding import Grounder, IndexSettings, layout
from monitor.grounding.embedder import Embedder
from monitor.grounding.indexing import update_index
from monitor.grounding.options import MINILM
from monitor.schema.errors import MonitorError

SETTINGS = IndexSettings(passages=50, embedder=MINILM)  # the small model, which returns every passage


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


def stored(home):
    grounder = Grounder(SETTINGS, home)
    found = grounder.ground("bank").passages
    grounder.close()
    return found


def test_indexing_again_changes_only_what_changed(notes, home):
    first = update_index([notes], SETTINGS, home)
    version = (home / "index/documents/current").read_text()
    again = update_index([notes], SETTINGS, home)
    assert (again.embedded, again.indexed, again.chunks) == (0, [], first.embedded)
    assert (home / "index/documents/current").read_text() == version

    note = notes / "form-8-k.md"
    note.write_text(note.read_text().replace("four business", "nine business"))
    (notes / "credit-cards.md").unlink()
    report = update_index([notes], SETTINGS, home)
    assert (report.embedded, report.indexed, len(report.removed)) == (1, ["form-8-k.md"], 1)
    text = " ".join(f"{each.source} {each.text}" for each in stored(home))
    assert "nine business" in text
    assert "four business" not in text and "credit-cards.md" not in text


def test_an_unreadable_file_is_named_and_keeps_its_chunks(notes, home, make_pdf):
    update_index([notes], SETTINGS, home)
    (notes / "form-8-k.md").write_bytes(b"\xff")
    (notes / "new.txt").write_text("Wires cost $25.")
    (notes / "sheet.xlsx").write_text("")
    (notes / "gone.md").symlink_to(notes / "nowhere")
    make_pdf(notes / "scan.pdf", [])
    (notes / "caf\udce9.txt").write_text("Named in Latin-1.")
    report = update_index([notes], SETTINGS, home)
    bad = ("form-8-k.md", "scan.pdf", "gone.md", "caf\udce9.txt")
    assert set(report.failed) == {str(notes / name) for name in bad}
    assert "OCR" in report.failed[str(notes / "scan.pdf")]
    assert (report.indexed, report.skipped) == (["new.txt"], [str(notes / "sheet.xlsx")])
    assert {"form-8-k.md", "new.txt"} <= {each.source for each in stored(home)}


def test_files_of_one_name_are_kept_apart_until_pruned(tmp_path, home):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "fees.txt").write_text(f"Bank {name} charges nothing.")
        update_index([tmp_path / name], SETTINGS, home)
    assert len(stored(home)) == 2
    update_index([tmp_path / "b"], SETTINGS, home, prune=True)
    assert [each.text for each in stored(home)] == ["Bank b charges nothing."]
    (tmp_path / "b/fees.txt").write_text("")
    update_index([tmp_path / "b"], SETTINGS, home)
    assert Grounder(SETTINGS, home).ground("bank").retrieval == "no_index"


def test_an_interrupted_run_is_unseen_and_then_resumed(notes, home):
    def interrupt(source, done):
        if source == "form-8-k.md":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        update_index([notes], SETTINGS, home, progress=interrupt)
    assert stored(home) == []
    report = update_index([notes], SETTINGS, home)
    assert report.indexed == ["form-8-k.md"]
    assert len(stored(home)) == report.chunks > report.embedded


def test_a_wrong_path_or_a_second_writer_is_refused(notes, home, tmp_path):
    with pytest.raises(MonitorError, match="does not exist"):
        update_index([notes / "typo"], SETTINGS, home)
    (tmp_path / "empty").mkdir()
    with pytest.raises(MonitorError, match="found no documents"):
        update_index([tmp_path / "empty"], SETTINGS, home)
    with FileLock(home / "index/documents/lock"), pytest.raises(MonitorError, match="another"):
        update_index([notes], SETTINGS, home)


def test_another_embedder_needs_a_rebuild(notes, home, monkeypatch):
    update_index([notes], SETTINGS, home)
    monkeypatch.setattr(Embedder, "fingerprint", "other")
    assert "--rebuild" in Grounder(SETTINGS, home).ground("bank").retrieval_error
    with pytest.raises(MonitorError, match="--rebuild"):
        update_index([notes], SETTINGS, home)
    assert update_index([notes], SETTINGS, home, rebuild=True).embedded == len(stored(home))


def test_home_and_the_index_are_private(notes_home):
    assert [path for path in (notes_home, *notes_home.rglob("*")) if path.stat().st_mode & 0o077] == []


def test_a_newer_format_is_refused(notes_home, monkeypatch):
    monkeypatch.setattr(layout, "FORMAT", 0)
    assert "upgrade" in Grounder(SETTINGS, notes_home).ground("bank").retrieval_error
