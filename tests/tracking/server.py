"""A small W&B server on loopback. It follows what the real client sends and expects."""

import gzip
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG = "hang"


@dataclass
class StoredRun:
    about: dict = field(default_factory=dict)  # the variables of its UpsertBucket mutations
    lines: dict = field(default_factory=dict)  # history, by offset, as W&B keeps it
    summary: dict = field(default_factory=dict)
    exit_code: int | None = None

    @property
    def history(self):
        return [json.loads(self.lines[offset]) for offset in sorted(self.lines)]

    @property
    def config(self):
        return {key: entry["value"] for key, entry in json.loads(self.about["config"]).items()}


class Refusal(Exception):
    """Its arguments are an HTTP status and a message."""


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.closing = threading.Event()
        self.reset()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def reset(self):
        self.runs, self.views, self.deleted = {}, {}, set()
        self.received = []  # each request's path, headers and body, as text
        self.failure = None  # an HTTP status for every request, or HANG
        self.failures = {}  # the same, by GraphQL operation
        self.stop_pressed_on = None  # a part of a run's name

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def is_stopped(self, run_id):
        name = self.runs[run_id].about["displayName"]
        return self.stop_pressed_on is not None and self.stop_pressed_on in name

    def stream(self, run_id, request):
        if run_id in self.deleted:
            raise Refusal(404, "run not found")
        run, files = self.runs[run_id], request.get("files") or {}
        if history := files.get("wandb-history.jsonl"):
            run.lines.update(enumerate(history["content"], history["offset"]))
        if summary := files.get("wandb-summary.json"):
            run.summary = json.loads(summary["content"][-1])
        if request.get("complete"):
            run.exit_code = request["exitcode"]
        return {"exitcode": None, "limits": {}, "stopped": self.is_stopped(run_id)}

    def graphql(self, operation, variables):
        viewer = {"id": "me", "entity": "me", "username": "me", "flags": "{}"}
        match operation:
            case "UpsertBucket":
                return self.upsert_run({k: v for k, v in variables.items() if v is not None})
            case "RunResumeStatus":
                return {"model": {"id": "p", "bucket": self.resume_status(variables["name"])}}
            case "RunStoppedStatus":
                return {"project": {"run": {"stopped": self.is_stopped(variables["runId"])}}}
            case "CreateRunFiles":
                files = [{"name": n, "uploadUrl": f"{self.url}/files"} for n in variables["files"]]
                return {"createRunFiles": {"runID": "r", "uploadHeaders": [], "files": files}}
            case "Runs" if self.runs:
                edges = [{"node": self.listed(run_id), "cursor": run_id} for run_id in self.runs]
                page = {"edges": edges, "pageInfo": {"endCursor": None, "hasNextPage": False}}
                return {"project": {"runCount": len(edges), "runs": page}}
            case "UpsertView2":
                view_id = variables.get("id") or f"view-{len(self.views)}"
                self.views[view_id] = variables | {"id": view_id}
                return {"upsertView": {"view": self.views[view_id], "inserted": True}}
            case "View":
                views = [v for v in self.views.values() if v["name"] == variables["viewName"]]
                return {"project": {"allViews": {"edges": [{"node": view} for view in views]}}}
        return {"viewer": viewer | {"teams": {"edges": []}}, "serverInfo": {"features": []}}

    def upsert_run(self, variables):
        run_id = variables.get("name") or variables["id"]
        if run_id in self.deleted:
            raise Refusal(409, f"run {run_id} was previously created and deleted; try a new run id")
        if variables.get("project") == "locked":
            raise Refusal(403, "permission denied")
        about = self.runs.setdefault(run_id, StoredRun()).about
        about |= variables
        project = {
            "id": "p",
            "name": about["project"],
            "entity": {"name": about.get("entity", "me")},
        }
        bucket = {"id": run_id, "name": run_id, "displayName": about.get("displayName")}
        return {"upsertBucket": {"bucket": bucket | {"project": project}, "inserted": True}}

    def listed(self, run_id):
        return self.resume_status(run_id) | {"state": "finished", "projectId": "1"}

    def resume_status(self, run_id):
        if not (run := self.runs.get(run_id)):
            return None
        return {
            "id": run_id,
            "name": run_id,
            "summaryMetrics": json.dumps(run.summary),
            "historyLineCount": len(run.lines),
            "historyTail": json.dumps([json.dumps(row) for row in run.history[-1:]]),
            "logLineCount": 0,
            "eventsLineCount": 0,
            "eventsTail": "[]",
            "config": run.about["config"],
            "wandbConfig": '{"t": 1}',
        }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers.get("Content-Encoding") == "gzip":
            body = gzip.decompress(body)
        self.server.received.append(f"{self.path}\n{self.headers}{body.decode('latin-1')}")
        try:
            status, reply = 200, self.answer(body)
        except Refusal as refusal:
            status, reply = refusal.args[0], {"errors": [{"message": refusal.args[1]}]}
        if status == HANG:
            self.server.closing.wait()
            return
        content = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_PUT = do_GET = do_POST

    def answer(self, body):
        server = self.server
        if server.failure:
            raise Refusal(server.failure, "the server says no")
        if self.path.endswith("/file_stream"):
            return server.stream(self.path.split("/")[-2], json.loads(body))
        if self.path != "/graphql":
            return {}
        request = json.loads(body)
        operation = re.search(r"(?:query|mutation) (\w+)", request["query"])[1]
        if operation in server.failures:
            raise Refusal(server.failures[operation], "the server says no")
        return {"data": server.graphql(operation, request.get("variables") or {})}

    def log_message(self, *_):
        pass
