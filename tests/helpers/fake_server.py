"""A stand-in for an OpenAI-compatible server, which misbehaves on request."""

import contextlib
import json
import threading
import time
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from llm_service.backends.http.probe import PROBE
from llm_service.strategies.scene import Scene


def goals_for(prompt):
    """One of them is ever new, so that the reward actor always has work."""
    caption = prompt.rpartition("Player:")[2].partition("\n")[0].strip()
    things = Scene.parse(caption).things
    return ("sleep", *(f"chop {each}" for each in things), f"visit {zlib.crc32(caption.encode())}")


class FakeServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.keys = [], set()
        self.script = []
        """What to do for the next requests: a status, a body, both, or seconds to stall."""
        self.down = False
        self.models = None
        self.loading = 0
        """How many more requests of any kind get llama.cpp's 503."""
        self.headers = []
        self.moved_to = None
        """If set, every request is redirected to the server at that URL."""
        self.answer = None
        """If set, it is given each path and request, and returns what the script would have."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def settings(self):
        return {"llm.url": self.url, "llm.model": "fake", "goals.strategy": "open"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self._turned_away():
            return
        listed = self.path == "/v1/models" and self.server.models
        self._send({"data": [{"id": each} for each in listed]} if listed else 404)

    def do_POST(self):
        """The questions that find out what the server can do are neither noted nor scripted."""
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self._turned_away():
            return
        prompt = request.get("prompt") or request["messages"][0]["content"]
        server.keys.add(self.headers["Authorization"])
        act = 503 if server.down else server.answer(self.path, request) if server.answer else 0.0
        if prompt != PROBE:
            server.requests.append(request)
            act = server.script.pop(0) if server.script else act
        if isinstance(act, float):
            time.sleep(act)
            reply = "".join(f"\n- {goal}" for goal in goals_for(str(prompt)))
            choice = {"index": 0, "text": reply, "message": {"content": f"Sure!\n{reply}"}}
            act = {"choices": [choice | {"finish_reason": "stop"}]}
            act["usage"] = {"prompt_tokens": 100, "completion_tokens": 7}
        self._send(act)

    def _turned_away(self):
        server = self.server
        server.headers.append(dict(self.headers))
        if server.moved_to:
            self.send_response(307)
            self.send_header("Location", server.moved_to + self.path.removeprefix("/v1"))
            self.end_headers()
            return True
        if server.loading:
            server.loading -= 1
            self._send((503, {"error": {"code": 503, "message": "Loading model"}}))
            return True
        return False

    def _send(self, act):
        key = self.headers["Authorization"]
        status, body = (act, {"error": f"no, {key}"}) if isinstance(act, int) else (200, act)
        status, body = act if isinstance(act, tuple) else (status, body)
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *_):
        pass
