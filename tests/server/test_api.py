"""The JSON API, over real connections to loopback."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import uvicorn

from qa_lightning import Documents
from qa_lightning.errors import UserError
from qa_lightning.server import service
from qa_lightning.server.listening import Address
from tests.documents.making import TOY_READER, BracketReader
from tests.server.conftest import Client

TOKEN = "a-token-for-this-test"


def texts(reply):
    return [[a["answer"] for a in result["answers"]] for result in reply[1]["results"]]


def test_the_command_serves_a_real_reader(command, monkeypatch, tmp_path):
    def run_for_two_questions(server, sockets):
        def visit():
            try:
                client = Client(sockets[0].getsockname()[1])
                return [client.ask("Where does Ada live?", passage=p) for p in (None, "Привет")]
            finally:
                server.should_exit = True

        assert sockets[0].getsockname()[0] == "127.0.0.1"
        with ThreadPoolExecutor() as pool:
            visited = pool.submit(visit)
            run(server, sockets)
            replies.extend(visited.result())

    replies, run = [], uvicorn.Server.run
    monkeypatch.setattr(uvicorn.Server, "run", run_for_two_questions)
    (tmp_path / "a.txt").write_text("Hugo sells tea. Ada lives in Cape Town. Hugo lives in Oslo.")
    printed = command("serve", TOY_READER, "--documents", "a.txt", "--port", "0")
    assert "Serving on http://127.0.0.1:" in printed
    assert list(map(texts, replies)) == [[["Cape Town"]], [[]]]
    assert "Cyrillic" in replies[1][1]["results"][0]["note"]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "another --port" in command("serve", TOY_READER, "--port", port, status=1)


def test_answers_follow_the_folder_and_no_request_names_a_file(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(service, "_REFRESH_SECONDS", 0)
    (folder := tmp_path / "docs").mkdir()
    (folder / "a.txt").write_text("Hello. The rent is <9> euros. Bye.")
    (secret := tmp_path / "secret.txt").write_text("The rent is <hidden>.")
    client = serve({"x": BracketReader(), "y": BracketReader(False)}, Documents.open(folder))
    answer = {
        "answer": "9", "start": 20, "end": 21, "score": 0.8, "document": str(folder / "a.txt"),
        "page": None, "sentence": "The rent is <9> euros.", "before": "Hello. The rent is <",
        "after": "> euros. Bye.",
    }  # fmt: skip
    result = {"reader": "y", "answers": [answer], "note": None}
    assert client.ask("Rent?", readers=["y"]) == (200, {"results": [result]})
    described = client.send("/openapi.json")[1]["components"]["schemas"]
    assert set(described["Answer"]["properties"]) == set(answer)

    (folder / "a.txt").write_text("The rent is <8>.")
    (folder / "b.doc").touch()
    assert texts(client.ask("Rent?")) == [["8"], ["8"]]
    info = client.send("/api/info")[1]
    assert info["documents"] == 1 and list(info["problems"]) == [str(folder / "b.doc")]
    assert texts(client.ask("Rent?", passage="<a> <b> <c>", top_k=2)) == [["a", "b"]] * 2

    assert texts(client.ask("Rent?", passage=str(secret))) == [[], []]
    assert client.ask("Rent?", documents=str(secret))[0] == 422
    assert client.ask("Rent?", readers=[str(TOY_READER)])[1] == {"error": "The readers are x, y."}
    assert {client.send(path)[0] for path in (str(secret), "/../app.py", "/docs")} == {404}


def test_bad_requests_get_their_reason(serve):
    client, sound = serve({"x": BracketReader()}), {"question": "Rent?", "passage": "<9>"}
    for body, headers, status, reason in [
        (sound, {"Host": "other.invalid"}, 403, "answers only to"),
        (sound, {"Origin": "http://other.invalid"}, 403, "other site"),
        (sound, {"Origin": "http://127.0.0.1:1"}, 403, "other site"),
        (sound, {"Origin": "null"}, 403, "other site"),
        (sound, {"Sec_Fetch_Site": "cross-site"}, 403, "other site"),
        (sound, {"Content_Type": "text/plain"}, 415, "Send JSON"),
        ("", {"Content_Length": "1000001"}, 413, "1,000,000 bytes"),
        (iter([b"{}"]), {}, 411, "Content-Length"),
        ("{", {}, 422, "JSON"),
        ({}, {}, 422, "question: Field required"),
        ({"question": "Rent?"}, {}, 422, "without --documents"),
        (sound | {"question": " "}, {}, 422, "question is blank"),
        (sound | {"passage": "x" * 100_001}, {}, 422, "100000 characters"),
        (sound | {"passage": "\ud800"}, {}, 422, "passage"),
        (sound | {"top_k": 0}, {}, 422, "top_k"),
    ]:
        actual, reply = client.send("/api/ask", body, **headers)
        assert actual == status and reason in reply["error"], (headers, reply)
    own = f"localhost:{client.port}"
    assert texts(client.send("/api/ask", sound, Host=own, Origin=f"http://{own}")) == [["9"]]


def test_any_other_address_needs_a_token():
    """An `Address` opens no socket until it is bound, and none is here."""
    for host in ("0.0.0.0", "::", "192.0.2.1"):
        with pytest.raises(UserError, match="needs a token"):
            Address(host, 0, None)
        assert Address(host, 0, TOKEN).hosts is None
    assert all(Address(host, 0, None).hosts for host in ("localhost", "127.0.0.1", "::1"))
    for host, token, reason in [("", None, "IP address"), ("localhost", "short", "16 or more")]:
        with pytest.raises(UserError, match=reason):
            Address(host, 0, token)


def test_a_token_guards_all_but_the_empty_page(serve):
    client = serve({"x": BracketReader()}, token=TOKEN)
    assert client.send("/")[0] == 200
    assert client.ask("Rent?", passage="<9>")[0] == client.send("/api/info")[0] == 401
    given = [f"Bearer {TOKEN}", f"Bearer {TOKEN}x", TOKEN, "Bearer é"]
    assert [client.send("/api/info", Authorization=a)[0] for a in given] == [200, 401, 401, 401]


class HeldReader(BracketReader):
    """Waits to be released, and fails on a passage that says so."""

    def __init__(self):
        super().__init__()
        self.released, self.batches = threading.Event(), []

    def answer_many(self, pairs, *arguments, **options):
        self.batches.append(len(pairs))
        assert self.released.wait(60)
        if ("Rent?", "fail") in pairs:
            raise UserError("No.")
        return super().answer_many(pairs, *arguments, **options)


def test_waiting_questions_are_batched_and_a_full_queue_refuses(serve, monkeypatch):
    def wait_until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.01)

    monkeypatch.setattr(service, "MAX_WAITING", 8)
    client = serve({"x": (reader := HeldReader())})
    with ThreadPoolExecutor(8) as pool:
        replies = [pool.submit(client.ask, "Rent?", passage="<0>")]
        wait_until(lambda: reader.batches)
        passages = [*(f"<{n}>" for n in range(1, 7)), "fail"]
        replies += [pool.submit(client.ask, "Rent?", passage=passage) for passage in passages]
        wait_until(lambda: client.service._waiting == 8)
        assert client.ask("Rent?", passage="<8>")[0] == 503 and client.send("/")[0] == 200
        reader.released.set()
    assert [texts(reply.result()) for reply in replies[:7]] == [[[str(n)]] for n in range(7)]
    assert replies[7].result() == (422, {"error": "No."}) and reader.batches[:2] == [1, 7]
    assert texts(client.ask("Rent?", passage="<9>")) == [["9"]]
