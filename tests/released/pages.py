"""Servers on loopback: the review pages, and a stand-in for a judge or a dataset's host."""

import html
import json
import re
import secrets
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import requests


class Browser:
    def __init__(self, address):
        self.address, self.session = address, requests.Session()
        self.session.trust_env = False
        self.session.headers["X-Ckbc-Tab"] = secrets.token_hex(8)

    def get(self, path, **query):
        return self._checked(self.session.get(self.address + path, params=query, timeout=60))

    def post(self, path, form, **query):
        return self._checked(self.session.post(self.address + path, form, params=query, timeout=60))

    def decide(self, subject, verdict, edits=None):
        """About the subject's best candidate. Gives the page that follows."""
        shown = fields(self.get("/", subject=subject))
        form = {name: shown[name] for name in ("token", "candidate")}
        return self.post("/decide", form | {"verdict": verdict} | (edits or {}))

    def undo_latest(self):
        latest = re.search(r'name="decision" value="(\d+)"', self.get("/decided").text)
        return self.post("/undo", {"decision": latest[1]})

    def rate(self, name, answers):
        """The rater's next task. Gives the page that follows."""
        shown = fields(self.get("/rate", name=name))
        return self.post("/rate", shown | answers, name=name)

    def exported(self):
        return list(map(json.loads, self.get("/accepted.jsonl").content.splitlines()))

    @staticmethod
    def _checked(response):
        assert response.status_code == 200, response.text
        return response


def text(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page.text)).split())


def fields(page):
    """The first value of each input. Of radio buttons only a chosen one counts."""
    found = {}
    for tag in re.findall(r"<input [^>]*>", page.text):
        given = dict(re.findall(r'(\w+)="([^"]*)"', tag))
        if given.get("value") and (given.get("type") != "radio" or "checked" in tag):
            found.setdefault(given["name"], html.unescape(given["value"]))
    return found


@contextmanager
def reviewing(*arguments):
    command = [sys.executable, "-m", "ckbc", "review", *map(str, arguments), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            yield Browser(address.rstrip("/"))
        finally:
            server.kill()


@contextmanager
def standing_in(files=None):
    """Yield an address that serves `files` and answers chats, and what it was asked."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.answer((files or {}).get(self.path))

        def do_POST(self):
            asked.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            rating = str(10 * len(asked) ** 2)
            self.answer(json.dumps({"choices": [{"message": {"content": rating}}]}).encode())

        def answer(self, content):
            self.send_response(200 if content else 404)
            self.send_header("Content-Length", str(len(content or b"")))
            self.end_headers()
            self.wfile.write(content or b"")

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()
