import http.client
import json
import threading
from contextlib import ExitStack, closing

import pytest

from qa_lightning.server.listening import Address, make_server
from qa_lightning.server.service import Service


class Client:
    def __init__(self, port, service=None):
        self.port, self.service, self.url = port, service, f"http://127.0.0.1:{port}/"

    def send(self, path, body=None, **headers):
        """The status and the reply. Headers are named as in `Content_Type`."""
        headers = {"Content_Type": "application/json", **headers}
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        content = json.dumps(body) if isinstance(body, dict) else body
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("GET" if body is None else "POST", path, content, headers)
            reply = connection.getresponse()
            is_json = reply.getheader("content-type") == "application/json"
            return reply.status, json.load(reply) if is_json else reply.read().decode()

    def ask(self, question, **fields):
        return self.send("/api/ask", {"question": question, **fields})


@pytest.fixture
def serve(data_dir):
    """Starts the real server on a free port of loopback."""

    def start(readers, documents=None, token=None):
        address, service = Address("127.0.0.1", 0, token), Service(readers, documents)
        listener, server = stack.enter_context(address.bind()), make_server(service, address)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        return Client(listener.getsockname()[1], service)

    with ExitStack() as stack:
        yield start
