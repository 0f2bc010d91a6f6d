"""Tells whether a run stays on this machine, without importing Ray."""

import os
import sys

LOCAL = "local"


def chosen_address(address: str | None) -> str:
    return address or os.environ.get("RAY_ADDRESS") or LOCAL


def joins_cluster(address: str | None) -> bool:
    """Tells whether a run joins someone's Ray, which may have other nodes, or starts its own."""
    in_ray = "ray" in sys.modules and sys.modules["ray"].is_initialized()
    return in_ray or chosen_address(address) != LOCAL
