import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from huggingface_hub import snapshot_download

from monitor.grounding import IndexSettings, embedder
from monitor.grounding.indexing import update_index
from monitor.grounding.options import MINILM, MPNET
from monitor.schema.errors import MonitorError


@pytest.mark.parametrize(
    "reply",
    [b"", b"HTTP/1.0 403 No\r\n\r\n", b"HTTP/1.0 200 OK\r\n\r\n<p>Sign in", b"HTTP/1.0 200 OK\r\n\r\n{}"],
)
def test_a_failed_download_is_a_clear_error(reply, notes, tmp_path, monkeypatch):
    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(reply)

    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        endpoint = f"http://127.0.0.1:{hub.server_port}"
        download = partial(snapshot_download, endpoint=endpoint, cache_dir=tmp_path / "hub", token=False)
        monkeypatch.setattr(embedder, "snapshot_download", download)
        with pytest.raises(MonitorError, match=r"cannot get .*mpnet.* check the name and the network"):
            update_index([notes], IndexSettings(), tmp_path / "home")
        hub.shutdown()


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
def test_a_file_that_was_cut_short_is_a_clear_error(name, tmp_path):
    whole = embedder.Embedder(MINILM, "cpu").folder
    for path in whole.iterdir():
        if path.name != name:
            (tmp_path / path.name).symlink_to(path)
    with (whole / name).open("rb") as file:
        (tmp_path / name).write_bytes(file.read(100))
    with pytest.raises(MonitorError, match="cannot load the embedder"):
        embedder.Embedder(str(tmp_path), "cpu").query("fees")


def test_int8_keeps_the_default_embedders_vectors():
    from sentence_transformers import SentenceTransformer

    texts = ["Can I stop an automatic payment?", "A creditor shall notify an applicant within 30 days. " * 8]
    own = embedder.Embedder(MPNET, "cpu")
    plain = SentenceTransformer(str(own.folder), device="cpu").encode(texts)
    assert (own.documents(texts) * plain).sum(1).min() > 0.99
