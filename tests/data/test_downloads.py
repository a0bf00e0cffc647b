"""Downloads, against a server on loopback."""

import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from qa_lightning.data import downloads
from qa_lightning.errors import UserError

VECTORS = b"the" + b" 0.1" * 50 + b"\n"
with zipfile.ZipFile(_buffer := io.BytesIO(), "w") as _archive:
    _archive.writestr("glove.6B.50d.txt", VECTORS)
ARCHIVE = _buffer.getvalue()


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        behaviour = self.path.split("/")[1]
        self.server.requests.append(behaviour)
        body = b"<html>Sign in</html>" if behaviour == "page" else ARCHIVE
        self.send_response(503 if behaviour == "down" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:40] if behaviour == "cut" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def mirrors(monkeypatch, data_dir):
    server = HTTPServer(("127.0.0.1", 0), Mirror)
    server.requests = []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def use(*behaviours):
        checksum = hashlib.sha256(ARCHIVE).hexdigest()
        urls = {f"http://127.0.0.1:{server.server_port}/{b}/": checksum for b in behaviours}
        monkeypatch.setattr(downloads, "MIRRORS", dict.fromkeys(downloads.MIRRORS, urls))
        return server

    yield use
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("first", ["down", "cut", "page"])
def test_the_second_mirror_is_tried_and_nothing_is_fetched_twice(first, mirrors):
    server = mirrors(first, "good")
    for _ in range(2):
        assert downloads.glove_file("glove_6b", 50).read_bytes() == VECTORS
    assert server.requests == [first, "good"]


@pytest.mark.parametrize(
    ("behaviour", "cause"),
    [("down", "status 503"), ("cut", "it broke"), ("page", "wrong checksum")],
)
def test_a_failed_download_leaves_nothing_and_works_next_time(behaviour, cause, mirrors, data_dir):
    mirrors(behaviour)
    with pytest.raises(UserError, match=cause):
        downloads.squad_file("dev")
    assert {path.name for path in (data_dir / "squad").iterdir()} <= {".lock"}
    mirrors("good")
    assert downloads.squad_file("dev").read_bytes() == ARCHIVE


def test_with_no_network_the_error_says_which_file_to_put_where(mirrors, data_dir, train):
    server = mirrors("good")
    server.shutdown()
    server.server_close()
    printed = train(status=1)
    assert f"put train-v1.1.json in {data_dir / 'squad'}" in printed and "make demo" in printed


def test_a_file_that_the_user_put_there_is_used_as_it_is(mirrors, data_dir):
    server = mirrors("good")
    (data_dir / "squad").mkdir(parents=True)
    (data_dir / "squad/dev-v1.1.json").write_text("mine")
    assert downloads.squad_file("dev").read_text() == "mine" and not server.requests


def test_a_file_missing_from_a_read_only_folder_is_named(mirrors, data_dir, monkeypatch):
    server = mirrors("good")
    monkeypatch.setattr(downloads.os, "access", lambda *_: False)  # root may write anywhere
    with pytest.raises(UserError, match=r"dev-v1\.1\.json is missing, and its folder is read-only"):
        downloads.squad_file("dev")
    assert not server.requests
