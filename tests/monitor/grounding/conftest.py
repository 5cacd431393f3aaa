import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

import monitor
from monitor.grounding import Grounder, IndexSettings
from monitor.grounding.indexing import update_index
from tests.support import free_port, wait_for

NOTES = Path(monitor.__file__).parent / "data/samples/notes"


@pytest.fixture
def notes(tmp_path):
    return shutil.copytree(NOTES, tmp_path / "notes")


@pytest.fixture(scope="session")
def notes_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("indexed")
    update_index([NOTES], IndexSettings(), home)
    return home


@pytest.fixture(scope="session")
def grounder(notes_home):
    grounder = Grounder(IndexSettings(), notes_home)
    yield grounder
    grounder.close()


class ChromaServer:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        program = Path(sys.executable).with_name("chroma")
        command = [program, "run", "--path", self.folder, "--host", "127.0.0.1", "--port", str(self.port)]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        wait_for(self._answers)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        try:
            return httpx.get(f"{self.url}/api/v2/heartbeat").is_success
        except httpx.HTTPError:
            return False


@pytest.fixture
def chroma(tmp_path):
    server = ChromaServer(tmp_path / "chroma")
    try:
        server.start()
        yield server
    finally:
        server.stop()


@pytest.fixture
def make_pdf():
    """A PDF from pages of (text, bold) lines."""

    def make(path, *pages):
        import matplotlib
        from matplotlib.backends.backend_pdf import PdfPages
        from matplotlib.figure import Figure

        with matplotlib.rc_context({"pdf.fonttype": 42}), PdfPages(path) as pdf:
            for lines in pages:
                figure = Figure(figsize=(8.5, 11))
                for row, (text, bold) in enumerate(lines):
                    figure.text(0.1, 0.9 - row / 25, text, weight="bold" if bold else "normal")
                pdf.savefig(figure)
        return path

    return make
