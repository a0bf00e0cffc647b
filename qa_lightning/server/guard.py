"""Refuses a request before any work is done for it.

Any web page that the user visits can send requests to loopback, and can read the replies if its
own name is made to resolve there. So a request must name this server as its host, and come from
this server's own page or from no page. On any other address its names can't be known, and a token
takes their place.
"""

import json
import re
import secrets
from typing import Any

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_REQUEST_BYTES = 1_000_000
_SAFE_HEADERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        b"img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
]


class Reply(JSONResponse):
    def render(self, content: Any) -> bytes:
        return json.dumps(content).encode()  # in ASCII, as a file's name may not be valid Unicode


def refusal(status: int, reason: str) -> Reply:
    advice = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
    return Reply({"error": reason}, status, advice.get(status))


class Guard:
    """`hosts` None takes any name. `public` paths hold no data, and need no token."""

    def __init__(
        self, app: ASGIApp, hosts: set[str] | None, token: str | None, public: set[str]
    ) -> None:
        self._app, self._hosts, self._token, self._public = app, hosts, token, public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_SAFE_HEADERS]
            await send(message)

        handler = self._refusal(scope) if scope["type"] == "http" else None
        await (handler or self._app)(scope, receive, send_safely)

    def _refusal(self, scope: Scope) -> Reply | None:
        headers, public = Headers(scope=scope), scope["path"] in self._public
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if self._hosts is not None and re.sub(r":\d+$", "", host) not in self._hosts:
            return refusal(403, f"This server answers only to {', '.join(sorted(self._hosts))}.")
        other_site = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not public
        if other_site or origin not in (None, f"http://{host}", f"https://{host}"):
            return refusal(403, "This server answers no other site's pages.")
        if self._token and not public:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            matches = secrets.compare_digest(given.encode(), self._token.encode())
            if not (matches and scheme.lower() == "bearer"):
                return refusal(401, "Give the server's token, as Authorization: Bearer TOKEN.")
        # The HTTP parser passes on no more than the stated length.
        if "transfer-encoding" in headers:
            return refusal(411, "State the request's Content-Length.")
        if int(headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            return refusal(413, f"A request may hold at most {MAX_REQUEST_BYTES:,} bytes.")
        media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
        if scope["method"] == "POST" and media_type != "application/json":
            return refusal(415, "Send JSON, with Content-Type: application/json.")
        return None
