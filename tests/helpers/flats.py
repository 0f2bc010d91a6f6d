"""A small flat in Housekeep's formats, and a scripted agent.

Two rooms lie side by side, with a wall at x = 3 and a doorway at its far end. The agent starts in
the kitchen, at (1.5, 2), looking along -z at the table.
"""

import gzip
import json
import os
import struct

import numpy as np
import pytest

from ellm.envs.housekeep.files import episodes_name, navmesh_name
from ellm.envs.housekeep.simulator import Simulator
from ellm.envs.housekeep.state import GRAB

REAL_DATA = os.environ.get("HOUSEKEEP_DATA")
needs_real_data = pytest.mark.skipif(not REAL_DATA, reason="set HOUSEKEEP_DATA to Housekeep's data")

# x and z from, x and z to, and the height
RECTANGLES = [
    (0.2, 1.0, 2.7, 3.8, 0.1),
    (2.7, 3.2, 3.3, 3.8, 0.1),
    (3.3, 1.0, 5.8, 3.8, 0.1),
    (7.0, 1.0, 8.0, 3.8, 0.1),  # outside
    (0.0, 0.0, 6.0, 4.0, 2.7),  # the roof
]
# the key, the kind, the middle's height, and the footprint
FURNITURE = [
    ("kitchen_0-table_1_0.urdf", "table", 0.4, (1.0, 0.0), (1.0, 0.8)),
    ("kitchen_0-top_cabinet_2_0.urdf", "top_cabinet", 1.9, (0.0, 0.6), (0.2, 0.2)),
    ("living_room_0-shelf_3_0.urdf", "shelf", 0.5, (3.5, 0.2), (2.0, 0.6)),
    ("None-window_4_0.urdf", "window", 1.5, (1.0, 4.0), (1.0, 0.2)),
]
TABLE, CABINET, SHELF, WINDOW = range(4)
# the kind, where it is, what it is on, and where it belongs
OBJECTS = [
    ("coffee_mug", (1.5, 0.95, 0.5), TABLE, CABINET),
    ("book", (1.1, 0.95, 0.2), TABLE, SHELF),
    ("vase", (4.0, 1.15, 0.5), SHELF, SHELF),
]


def episode(**changes):
    pieces = range(len(FURNITURE))
    return {
        "episode_id": 7,
        "start_position": [1.5, 0.1, 2.0],
        "start_rotation": [0, 0, 0, 1],
        "recs_keys": [each[0] for each in FURNITURE],
        "recs_cats": [each[1] for each in FURNITURE],
        "recs_pos": [[x + w / 2, y, z + d / 2] for _, _, y, (x, z), (w, d) in FURNITURE],
        "recs_packers": {e[0]: {"bottom_left": e[3], "size": e[4]} for e in FURNITURE},
        "objs_cats": [each[0] for each in OBJECTS],
        "objs_pos": [each[1] for each in OBJECTS],
        "misplaced_count": 2.0,
        "start_matrix": [[float(each[2] == piece) for each in OBJECTS] for piece in pieces],
        "end_matrix": [[float(each[3] == piece) for each in OBJECTS] for piece in pieces],
    } | changes


def navmesh(rectangles=RECTANGLES):
    """With a tile for each rectangle."""
    data = struct.pack("<4sii28x", b"TESM", 1, len(rectangles))
    for x, z, x2, z2, y in rectangles:
        tile = struct.pack("<4s14i40x", b"VAND", 7, 0, 0, 0, 0, 1, 4, *[0] * 7)
        tile += struct.pack("<12f", x, y, z, x, y, z2, x2, y, z2, x2, y, z)
        tile += struct.pack("<I13HBB", 0, 0, 1, 2, 3, *[0] * 8, 1, 4, 0)
        data += struct.pack("<Ii", 1, len(tile)) + tile
    return data


def write_scene(folder, *episodes, scene="Tiny", split="val"):
    """The settings of its first episode."""
    episodes = episodes or [episode()]
    files = {
        episodes_name(scene, split): gzip.compress(json.dumps({"episodes": episodes}).encode()),
        navmesh_name(scene): navmesh(),
    }
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return {"name": "housekeep", "data_dir": str(folder), "scene": scene, "episode": 7}


def solution(flat):
    """Actions that tidy the flat: the shortest way to a useful grab, again and again."""
    simulator, actions = Simulator(flat, 1, pixels=False), []
    while not simulator.in_place(np.array([0])).all():
        leg = _next_leg(flat, simulator.worlds)
        for action in leg:
            simulator.step(np.array([0]), np.array([action]))
        actions += leg
    return actions


def _next_leg(flat, worlds):
    search, paths, known = Simulator(flat, 1, pixels=False), [()], set()
    search.worlds, held = worlds.copy(), worlds["held"][0]
    before = search.in_place(np.array([0]))[0]
    while paths:
        search.worlds = np.repeat(search.worlds, GRAB + 1)
        everyone = np.arange(len(search.worlds))
        search.step(everyone, everyone % (GRAB + 1))
        now, placed = search.worlds, search.in_place(everyone)
        useful = placed[:, held] if held >= 0 else (now["held"] >= 0) & ~before[now["held"]]
        if useful.any():
            return [*paths[useful.argmax() // (GRAB + 1)], GRAB]
        poses = np.stack([now["x"] // 0.15, now["z"] // 0.15, now["turns"], now["tilts"]], 1)
        kept = []
        for row, pose in enumerate(map(tuple, poses.tolist())):
            if row % (GRAB + 1) != GRAB and pose not in known:
                known.add(pose)
                kept.append(row)
        search.worlds = now[kept]
        paths = [(*paths[row // (GRAB + 1)], row % (GRAB + 1)) for row in kept]
    raise AssertionError("nothing useful is within reach")
