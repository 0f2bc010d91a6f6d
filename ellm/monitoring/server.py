"""Serves the live page, the status that it draws, and its orders."""

import errno
import json
import logging
import math
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import parse_qsl

from ellm.config.settings import DashboardSettings
from ellm.monitoring.order_guard import OrderGuard, RefusedError, host_name, is_loopback
from ellm.monitoring.side_episodes import SideEpisodes
from ellm.monitoring.side_process import AgentSource
from ellm.store.run_folder import STATUS_FILE
from ellm_common.errors import InputError

logger = logging.getLogger("ellm")

OPEN_SECONDS = 3
"""A page that asked for the status so lately is taken to be open."""
_PAGE = Path(__file__).parent / "page"
_FILES = {
    "/": ("index.html", "text/html"),
    "/page.css": ("page.css", "text/css"),
    "/page.js": ("page.js", "text/javascript"),
    "/orders.js": ("orders.js", "text/javascript"),
}
_ORDERS = "/orders"
_NO_AGENT = "This page has no agent to give orders to."
_POLICY = "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"


@contextmanager
def serve_page(
    settings: DashboardSettings,
    status: Callable[[], Mapping[str, Any]],
    agent: AgentSource | None = None,
) -> Iterator[str | None]:
    """Yields its address, with the token for orders, or None: a run can do without its page."""
    try:
        server = _listen(settings.host, settings.port, status)
    except (OSError, UnicodeError, TypeError) as error:
        logger.warning("No live page: cannot listen on dashboard.host=%s: %s", settings.host, error)
        yield None
        return
    with server, ExitStack() as stack:
        server.guard = OrderGuard(settings, str(server.server_address[0]))
        server.episodes = stack.enter_context(closing(SideEpisodes(agent))) if agent else None
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        host = {"0.0.0.0": socket.gethostname(), "::": socket.gethostname()}.get(
            settings.host, settings.host
        )
        origin = f"http://{f'[{host}]' if ':' in host else host}:{server.server_address[1]}"
        try:
            yield f"{origin}/?token={server.guard.token}" if agent else origin
        finally:
            if time.monotonic() - server.polled_at < OPEN_SECONDS:  # so that it learns of the end
                server.polled.clear()
                server.polled.wait(OPEN_SECONDS)
            server.shutdown()


class _Server(ThreadingTCPServer):
    """Not `HTTPServer`, which looks its own name up in the DNS."""

    daemon_threads = True
    allow_reuse_address = True
    guard: OrderGuard
    episodes: SideEpisodes | None

    def __init__(self, host: str, port: int, status: Callable[[], Mapping[str, Any]]) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.status = status
        self.polled, self.polled_at = threading.Event(), -math.inf
        """By a page in a browser."""
        super().__init__((host, port), _Handler)


def _listen(host: str, port: int, status: Callable[[], Mapping[str, Any]]) -> _Server:
    try:
        return _Server(host, port, status)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        return _Server(host, 0, status)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def handle(self) -> None:
        with suppress(ConnectionError):  # a closed tab
            super().handle()

    def do_GET(self) -> None:
        path, asked = self._target()
        # A web site can point its own name at 127.0.0.1, but cannot hide that name.
        if is_loopback(str(self.server.server_address[0])) and not is_loopback(
            host_name(self.headers)
        ):
            self.send_error(HTTPStatus.FORBIDDEN, "Open this page as localhost or 127.0.0.1")
        elif path == f"/{STATUS_FILE}":
            self._send_status()
        elif path == _ORDERS:
            self._send_episode(asked)
        elif path in _FILES:
            self._send((_PAGE / _FILES[path][0]).read_bytes(), _FILES[path][1])
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        path, asked = self._target()
        if path != _ORDERS or not self.server.episodes:
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        try:
            order = self.server.guard.admit(self.headers, asked.get("token", ""), self.rfile.read)
            self.server.episodes.start(order)
        except RefusedError as error:
            self._send_json({"error": str(error)}, error.status)
        else:
            self._send_json({}, HTTPStatus.ACCEPTED)

    def log_message(self, *_: Any, **__: Any) -> None:
        """The terminal belongs to the progress bar."""

    def _target(self) -> tuple[str, dict[str, str]]:
        path, _, query = self.path.partition("?")
        return path, dict(parse_qsl(query))

    def _send_status(self) -> None:
        try:
            status = self.server.status()
        except InputError:  # the run's folder is gone
            self.send_error(HTTPStatus.SERVICE_UNAVAILABLE)
            return
        self._send_json(status)
        if self.path.endswith("?page"):
            self.server.polled_at = time.monotonic()
            self.server.polled.set()

    def _send_episode(self, asked: Mapping[str, str]) -> None:
        """The page names the episode that it has, and how many of its frames."""
        episodes, frames = self.server.episodes, asked.get("frames", "0")
        off = self.server.guard.why_off(self.headers, asked.get("token", ""))
        if not (frames.isdecimal() and len(frames) < 10):
            self.send_error(HTTPStatus.BAD_REQUEST, "frames is a count")
        elif not episodes:
            self._send_json({"off": _NO_AGENT})
        elif off:
            self._send_json({"off": off})
        else:
            self._send_json({"episode": episodes.latest(asked.get("id", ""), int(frames))})

    def _send_json(self, data: Mapping[str, Any], status: HTTPStatus = HTTPStatus.OK) -> None:
        self._send(json.dumps(data).encode(), "application/json", status)

    def _send(self, body: bytes, kind: str, status: HTTPStatus = HTTPStatus.OK) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", _POLICY)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(body)
