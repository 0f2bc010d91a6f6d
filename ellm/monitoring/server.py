"""Serves the live page, the status that it draws, and its orders."""

import errno
import logging
import math
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from http import HTTPStatus
from typing import Any

from flask import Flask, Response, abort, jsonify, request
from werkzeug.serving import WSGIRequestHandler, make_server

from ellm.config.settings import DashboardSettings
from ellm.monitoring.order_guard import OrderGuard, RefusedError, host_name, is_loopback
from ellm.monitoring.side_episodes import SideEpisodes
from ellm.monitoring.side_process import AgentSource
from ellm.store.run_folder import STATUS_FILE
from ellm_common.errors import InputError

logger = logging.getLogger("ellm")

Status = Callable[[], Mapping[str, Any]]

OPEN_SECONDS = 3
"""A page that asked for the status so lately is taken to be open."""
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@contextmanager
def serve_page(
    settings: DashboardSettings, status: Status, agent: AgentSource | None = None
) -> Iterator[str | None]:
    """Yields its address, with the token for orders, or None: a run can do without its page."""
    try:
        listener = _listen(settings.host, settings.port)
    except (OSError, UnicodeError, TypeError) as error:
        logger.warning("No live page: cannot listen on dashboard.host=%s: %s", settings.host, error)
        yield None
        return
    with listener, ExitStack() as stack:
        address, port = _address_of(listener)
        episodes = stack.enter_context(closing(SideEpisodes(agent))) if agent else None
        page = _Page(status, OrderGuard(settings, address), episodes, is_loopback(address))
        # Given a socket, the server does not look its own name up in the DNS.
        server = make_server(
            address, port, page.app, True, request_handler=_Quiet, fd=listener.fileno()
        )
        threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        stack.callback(server.shutdown)
        stack.callback(page.await_last_look)
        origin = _origin(settings.host, port)
        yield f"{origin}/?token={page.guard.token}" if agent else origin


def _listen(host: str, port: int) -> socket.socket:
    """Takes any free port, if that one is in use."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        return socket.create_server((host, 0), family=family)


def _address_of(listener: socket.socket) -> tuple[str, int]:
    return listener.getsockname()[:2]


def _origin(host: str, port: int) -> str:
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class _Quiet(WSGIRequestHandler):
    timeout = 10

    def log(self, *_: Any, **__: Any) -> None:
        """The terminal belongs to the progress bar, and an address may hold the token."""


class _Page:
    def __init__(
        self, status: Status, guard: OrderGuard, episodes: SideEpisodes | None, on_loopback: bool
    ) -> None:
        self.guard = guard
        self._status, self._episodes, self._on_loopback = status, episodes, on_loopback
        self._polled, self._polled_at = threading.Event(), -math.inf
        self.app = app = Flask(__name__, static_url_path="", static_folder="page")
        app.json.sort_keys = False  # type: ignore[attr-defined]
        app.before_request(self._check_host)
        app.after_request(_with_headers)
        app.register_error_handler(RefusedError, lambda e: ({"error": str(e)}, e.status))
        app.get("/")(lambda: app.send_static_file("index.html"))
        app.get(f"/{STATUS_FILE}")(self._get_status)
        app.get("/orders")(self._get_episode)
        app.post("/orders")(self._post_order)

    def await_last_look(self) -> None:
        """Gives a page that is open the time to learn that the run has ended."""
        if time.monotonic() - self._polled_at < OPEN_SECONDS:
            self._polled.clear()
            self._polled.wait(OPEN_SECONDS)

    def _check_host(self) -> None:
        """A web site can point its own name at 127.0.0.1, but cannot hide that name."""
        if request.method != "POST" and self._on_loopback and not is_loopback(host_name(request)):
            abort(HTTPStatus.FORBIDDEN, "Open this page as localhost or 127.0.0.1")

    def _get_status(self) -> Response:
        try:
            response = jsonify(self._status())
        except InputError:  # the run's folder is gone
            abort(HTTPStatus.SERVICE_UNAVAILABLE)
        if "page" in request.args:
            self._polled_at = time.monotonic()
            response.call_on_close(self._polled.set)
        return response

    def _get_episode(self) -> dict[str, Any]:
        """The page names the episode that it has, and how many of its frames."""
        frames, off = request.args.get("frames", "0"), self.guard.why_off(request)
        if not (frames.isdecimal() and len(frames) < 10):
            abort(HTTPStatus.BAD_REQUEST, "frames is a count")
        if not self._episodes:
            return {"off": "This page has no agent to give orders to."}
        if off:
            return {"off": off}
        return {"episode": self._episodes.latest(request.args.get("id", ""), int(frames))}

    def _post_order(self) -> tuple[dict[str, Any], int]:
        if not self._episodes:
            abort(HTTPStatus.NOT_FOUND)
        self._episodes.start(self.guard.admit(request))
        return {}, HTTPStatus.ACCEPTED


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response
