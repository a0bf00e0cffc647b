"""`serve` under 32 clients, against the rate at which `predict` answers the same questions."""

import asyncio
import json
import re
import subprocess
import time
from collections.abc import Iterator
from functools import partial

import psutil

from benchmarks.documents import articles_as_folder, load_reader, own_cache
from benchmarks.harness import CLI, Bench, Rows
from qa_lightning import Documents

_CLIENTS, _QUESTIONS = 32, 2_000


async def _client(port: int, bodies: Iterator[bytes]) -> int:
    """Counts the errors. It speaks bare HTTP, as it shares the cores with the server."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    errors = 0
    for body in bodies:
        writer.write(
            b"POST /api/ask HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            b"Content-Length: %d\r\n\r\n%s" % (len(body), body)
        )
        head = await reader.readuntil(b"\r\n\r\n")
        await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
        errors += not head.startswith(b"HTTP/1.1 200")
    writer.close()
    return errors


async def _load(port: int, requests: list[dict[str, str]]) -> int:
    bodies = (json.dumps(request).encode() for request in requests)
    return sum(await asyncio.gather(*(_client(port, bodies) for _ in range(_CLIENTS))))


def clients(bench: Bench) -> Rows:
    """Each side is timed on its second pass, so neither pays for imports or for warming up."""
    reader, examples = load_reader(bench), bench.data.dev.examples
    folder = articles_as_folder(bench, examples)
    pairs = [(e.question, e.passage) for e in examples[:: max(1, len(examples) // _QUESTIONS)]]
    questions = [question for question, _ in pairs[::4]]
    options = ["--device", bench.device, "--precision", bench.precision, "--port", "0"]
    command = [*CLI, "serve", str(bench.run), "--documents", str(folder), *options]
    with own_cache(bench), subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            port = int(re.findall(r":(\d+)/", server.stdout.readline())[0])
            process = psutil.Process(server.pid)
            for source, predict, requests in (
                (
                    "passages",
                    partial(reader.answer_many, pairs),
                    [{"question": question, "passage": passage} for question, passage in pairs],
                ),
                (
                    "documents",
                    partial(Documents.open(folder).answer_many, reader, questions),
                    [{"question": question} for question in questions],
                ),
            ):
                errors, memory = 0, []
                for _ in range(2):
                    own_cpu = time.process_time()
                    alone = bench.seconds(predict)
                    own_cpu = time.process_time() - own_cpu
                    began, cpu = time.perf_counter(), sum(process.cpu_times()[:2])
                    errors += asyncio.run(_load(port, requests))
                    served, cpu = time.perf_counter() - began, sum(process.cpu_times()[:2]) - cpu
                    memory.append(f"{process.memory_info().rss / 1e6:,.0f}")
                yield (
                    f"`serve`, {_CLIENTS} clients, from {source}",
                    f"{len(requests) / served:,.0f} questions/s, {alone / served:.0%} of "
                    f"`predict`'s rate ({own_cpu / cpu:.0%} by CPU time); {errors} errors; "
                    f"{' then '.join(memory)} MB",
                )
        finally:
            server.terminate()
