"""Reads the floor polygons of a Recast/Detour navigation mesh, version 7."""

import struct
from pathlib import Path

import numpy as np

from ellm_common.errors import InputError

_SET = struct.Struct("<4sii28x")
"""The file's header: its magic number, version and number of tiles."""
_TILE_ENTRY = struct.Struct("<4xi")
"""The size of the tile that follows."""
_TILE = struct.Struct("<4si16xii68x")
"""A tile's header: its magic number, version, and numbers of polygons and vertices."""
_POLYGON = np.dtype(
    [
        ("link", "<u4"),
        ("vertices", "<u2", 6),
        ("neighbours", "<u2", 6),
        ("flags", "<u2"),
        ("count", "u1"),
        ("kind", "u1"),
    ]
)


def read_navmesh(path: Path) -> list[np.ndarray]:
    """Reads convex polygons as rows of x, y and z, already shrunk by the agent's radius."""
    try:
        return _parse(path.read_bytes())
    except (OSError, ValueError, IndexError, struct.error) as error:
        raise InputError(f"{path} is not a navigation mesh ({error})") from None


def _parse(data: bytes) -> list[np.ndarray]:
    mark, version, tiles = _SET.unpack_from(data)
    if (mark, version) != (b"TESM", 1):
        raise ValueError("it does not start like one of version 1")
    polygons, offset = [], _SET.size
    for _ in range(tiles):
        [size] = _TILE_ENTRY.unpack_from(data, offset)
        start = offset + _TILE_ENTRY.size
        offset = start + size
        tile = data[start:offset]
        mark, version, polygon_count, vertex_count = _TILE.unpack_from(tile)
        if (mark, version) != (b"VAND", 7) or min(polygon_count, vertex_count) < 0:
            raise ValueError("a tile is not of Detour's version 7")
        vertices = np.frombuffer(tile, "<f4", 3 * vertex_count, _TILE.size).reshape(-1, 3)
        if not (np.abs(vertices) < 100).all():
            raise ValueError("a vertex is over 100 m away")
        for polygon in np.frombuffer(tile, _POLYGON, polygon_count, _TILE.size + vertices.nbytes):
            if polygon["count"] >= 3:
                polygons.append(vertices[polygon["vertices"][: polygon["count"]]].astype(float))
    if not polygons:
        raise ValueError("it has no polygon")
    return polygons
