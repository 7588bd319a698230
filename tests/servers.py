"""Local stand-ins for the datasets' hosts, the model hub and model servers."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serving(files):
    """Yield the address and the paths asked for. Under /cut/, a file stops half way."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            content = files.get(self.path.removeprefix("/cut"))
            if content is None:
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            if self.path.endswith(".gz"):
                self.send_header("Content-Encoding", "gzip")
            self.end_headers()
            self.wfile.write(content[: len(content) // (1 + self.path.startswith("/cut"))])

    with _running(Handler) as address:
        yield address, asked


@contextmanager
def chatting(reply, headers_seen=None, listed=()):
    """Yield an OpenAI-compatible address, and the requests that it got.

    `reply` is given the request. It returns the assistant's text, a list of choices, or a status,
    headers and a body. `listed` are the entries of its list of models.
    """
    asked, headers_seen = [], [] if headers_seen is None else headers_seen

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            headers_seen.extend(self.headers.values())
            self.answer(200 if listed else 404, {}, json.dumps({"data": listed}))

        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request |= {"path": self.path, "key": self.headers["Authorization"]}
            asked.append(request)
            headers_seen.extend(self.headers.values())
            answer = reply(request)
            if not isinstance(answer, tuple | list):
                answer = [{"message": {"content": answer}}]
            if isinstance(answer, list):
                answer = 200, {}, json.dumps({"choices": answer})
            self.answer(*answer)

        def answer(self, status, headers, body):
            self.send_response(status)
            for header in (headers | {"Content-Length": len(body.encode())}).items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body.encode())

    with _running(Handler) as address:
        yield f"{address}/v1", asked


def refusal(message, status=400, headers=None, **details):
    return status, headers or {}, json.dumps({"error": {"message": message, **details}})


def last_turn(request):
    return request["messages"][-1]["content"]


THOUGHT = "No, wait. Let me think this over. " * 30
THINKERS = {
    "apart": lambda thought, text: {"content": text, "reasoning_content": thought},
    "hidden": lambda thought, text: {"content": text},
    "tagged": lambda thought, text: {"content": f"<think>{thought}{text and '</think>'}{text}"},
    "untagged": lambda thought, text: {"content": f"{thought}{text and '</think>'}{text}"},
    "mistral": lambda thought, text: {"content": f"[THINK]{thought}{text and '[/THINK]'}{text}"},
    "parts": lambda thought, text: {
        "content": [{"type": "thinking", "thinking": thought}, {"type": "text", "text": text}]
    },
}


def thinking(answer, shape="apart", heeds=None, tokens=200):
    """A model that thinks for so many tokens before `answer`, unless the parameter that it `heeds`
    says not to. Without a limit in the request, it has 100."""

    def reply(request):
        if heeds in request:
            choice = {"message": {"content": answer(request)}}
        elif request.get("max_tokens", 100) > tokens:
            choice = {"message": THINKERS[shape](THOUGHT, answer(request))}
        else:
            choice = {"message": THINKERS[shape](THOUGHT[:60], ""), "finish_reason": "length"}
        return [choice] * request.get("n", 1)

    return reply


@contextmanager
def _running(handler):
    handler.log_message = lambda *arguments: None
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
