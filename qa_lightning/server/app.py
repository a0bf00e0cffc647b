"""The routes. None takes a path: the page's few files are read once, at the start."""

from collections.abc import Awaitable, Callable
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from qa_lightning.errors import UserError, explain
from qa_lightning.server import schema
from qa_lightning.server.guard import Guard, Reply, refusal
from qa_lightning.server.service import Busy, Service

_PAGE = {
    "/": ("page.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
}
_REFUSALS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": schema.Error, "description": "The request is refused, with the reason."},
    503: {"model": schema.Error, "description": "The queue is full."},
}


def make_app(service: Service, hosts: set[str] | None, token: str | None) -> ASGIApp:
    app = FastAPI(
        title="qa_lightning",
        version="1",
        docs_url=None,  # FastAPI's own pages load their scripts from the network
        redoc_url=None,
        responses=_REFUSALS,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )

    @app.post("/api/ask", response_model=schema.Results)
    async def ask(question: schema.Question) -> Reply:
        """Answers a question from its passage or from the documents, with each reader."""
        return Reply({"results": await service.ask(question)})

    @app.get("/api/info", response_model=schema.Info)
    async def info() -> Reply:
        """Lists the readers, and says which documents could not be read."""
        return Reply(service.info())

    for path, (name, media_type) in _PAGE.items():
        app.get(path, include_in_schema=False)(_static(name, media_type))
    for kind in (RequestValidationError, HTTPException, UserError, Busy, OSError, Exception):
        app.add_exception_handler(kind, _explained)
    return Guard(app, hosts, token, public=set(_PAGE))


def _static(name: str, media_type: str) -> Callable[[], Awaitable[Response]]:
    content = (files("qa_lightning.server") / "static" / name).read_bytes()

    async def send() -> Response:
        return Response(content, media_type=media_type)

    return send


async def _explained(request: Request, error: Exception) -> Reply:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        field = ".".join(part[:50] for part in first["loc"][1:] if isinstance(part, str))
        return refusal(422, f"{field or 'The request'}: {first['msg']}.")
    if isinstance(error, HTTPException):
        return refusal(error.status_code, f"{error.detail}.")
    if isinstance(error, Busy):
        return refusal(503, str(error))
    status = 422 if isinstance(error, UserError) else 500
    return refusal(status, explain(error) or "The server failed: its terminal shows why.")
