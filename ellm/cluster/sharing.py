"""Tells whether a run stays on this machine."""

import os

import ray


def joins_cluster(address: str | None) -> bool:
    """Tells whether a run joins someone's Ray, which may have other nodes, or starts its own."""
    return ray.is_initialized() or (address or os.environ.get("RAY_ADDRESS") or "local") != "local"
