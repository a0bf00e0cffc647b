"""The command that serves readers as a page and a JSON API."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qa_lightning.cli.documents import open_documents
from qa_lightning.cli.options import (
    Device,
    Encoding,
    FastAbove,
    Precision,
    Skim,
    Trust,
    load_reader,
)
from qa_lightning.server.listening import TOKEN_VARIABLE, Address, make_server


def serve(
    readers: Annotated[
        list[str], Argument(help="Readers, as for `ask`; several are shown side by side.")
    ],
    documents: Annotated[
        list[Path] | None, Option(help="A file or folder to answer from; repeatable.")
    ] = None,
    host: Annotated[
        str, Option(help="An IP address; all but loopback need a token.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    token: Annotated[
        str | None, Option(envvar=TOKEN_VARIABLE, help="A secret that every request must carry.")
    ] = None,
    skim: Skim = None,
    fast_above: FastAbove = None,
    device: Device = "auto",
    precision: Precision = "auto",
    encoding: Encoding = None,
    trust: Trust = False,
) -> None:
    """Serve a page and a JSON API that answer from documents or from a pasted passage."""
    from qa_lightning.server.service import Service

    address = Address(host, port, token)
    with address.bind() as listener:  # first, so that a port in use is known at once
        collection = open_documents(documents, encoding) if documents else None
        loaded = {name: load_reader([name], device, precision, trust) for name in readers}
        server = make_server(Service(loaded, collection, skim, fast_above), address)
        url = f"http://{address.name}:{listener.getsockname()[1]}/"
        print(f"Serving on {url} (Ctrl+C stops it).", flush=True)
        server.run([listener])
