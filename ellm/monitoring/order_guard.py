"""Decides which requests may give an order, which may spend the owner's key."""

import ipaddress
import json
import math
import secrets
import socket
import threading
import time
from collections import deque
from http import HTTPStatus
from urllib.parse import urlsplit

from flask import Request

from ellm.config.settings import DashboardSettings

MAX_BYTES = 4096
MAX_PER_MINUTE = 20


class RefusedError(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class OrderGuard:
    def __init__(self, settings: DashboardSettings, address: str) -> None:
        """`address` is the one that the page is bound to."""
        self.token = secrets.token_urlsafe(24)
        """It is in the address that the owner is shown, and nowhere else."""
        self._allowed, self._address = settings.orders, address
        self._names = {"localhost", settings.host.lower(), socket.gethostname().lower()}
        self._times: deque[float] = deque(maxlen=MAX_PER_MINUTE)
        self._lock = threading.Lock()

    def why_off(self, request: Request) -> str | None:
        """Says why the page that sent this may give no orders, or returns None if it may."""
        if self._allowed is False:
            return "Orders are turned off, by dashboard.orders=false or --no-orders."
        if not (self._allowed or is_loopback(self._address)):
            return (
                f"Orders are off, since this page listens on {self._address} without encryption. "
                "To take them all the same, set dashboard.orders=true, or use ellm watch --orders."
            )
        # A web site can point its own name at this machine, and then has the page's origin.
        host, token = host_name(request), request.args.get("token", "")
        if host not in self._names and not _as_address(host):
            return "To give orders, open this page by its IP address, or its machine's host name."
        if not secrets.compare_digest(token.encode(), self.token.encode()):
            return "To give orders, open the address that the command printed, with its token."
        return None

    def admit(self, request: Request) -> str:
        """Returns the order in a request, or raises a `RefusedError`."""
        headers, length = request.headers, request.headers.get("Content-Length", "")
        if not (length.isdecimal() and len(length) < 20):
            raise RefusedError(HTTPStatus.LENGTH_REQUIRED, "An order needs a Content-Length.")
        if int(length) > MAX_BYTES:
            raise RefusedError(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"An order has at most {MAX_BYTES} bytes."
            )
        body = request.get_data()  # left unread, it could cost the sender the refusal's text
        reason = self.why_off(request)
        if reason:
            raise RefusedError(HTTPStatus.FORBIDDEN, reason)
        if headers.get("Origin") not in (f"http://{headers['Host']}", f"https://{headers['Host']}"):
            raise RefusedError(HTTPStatus.FORBIDDEN, "Orders are taken only from this page itself.")
        if request.mimetype != "application/json":
            raise RefusedError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "An order is application/json.")
        self._count()  # so late that another site cannot use up the user's share
        return _order_in(body)

    def _count(self) -> None:
        with self._lock:
            now = time.monotonic()
            if len(self._times) == MAX_PER_MINUTE and (wait := self._times[0] + 60 - now) > 0:
                raise RefusedError(
                    HTTPStatus.TOO_MANY_REQUESTS,
                    f"The limit is {MAX_PER_MINUTE} orders a minute. Wait {math.ceil(wait)} s.",
                )
            self._times.append(now)


def host_name(request: Request) -> str:
    try:
        return urlsplit(f"//{request.headers.get('Host', '')}").hostname or ""
    except ValueError:
        return ""


def is_loopback(host: str) -> bool:
    address = _as_address(host)
    return address.is_loopback if address else host == "localhost"


def _as_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _order_in(body: bytes) -> str:
    try:
        match json.loads(body):
            case {"order": str(order)} if order.strip().encode():  # no half of a surrogate pair
                return " ".join(order.split())
    except (ValueError, RecursionError):
        pass
    raise RefusedError(HTTPStatus.BAD_REQUEST, 'An order is some text, sent as {"order": TEXT}.')
