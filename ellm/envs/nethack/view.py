"""Turns what NetHack shows into the agent's symbols, a caption and a picture."""

from bisect import bisect_left
from collections.abc import Mapping
from functools import cache, lru_cache
from zlib import crc32

import numpy as np
from nle import nethack

from ellm.envs.nethack.glyphs import (
    ITEM_NAMES,
    KIND_NAMES,
    KINDS,
    LANDMARKS,
    NAMES,
    NOTABLE,
    UNSEEN,
    Landmark,
)
from ellm.envs.nethack.layout import CELLS, LANDMARK_COUNT, OFFSETS, RADIUS
from ellm.envs.nethack.words import MOST_SEEN, state_caption

_ROWS, _COLUMNS = nethack.DUNGEON_SHAPE
_MARGIN = 7
"""Cells on each side of the player in a picture."""
_DISTANCES = (0, 1, 2, 4, 8)
_FAR = len(_DISTANCES)
_BEARINGS = {
    offset: 1 + _FAR + int(np.sign(offset)) * bisect_left(_DISTANCES, abs(offset))
    for offset in range(-_COLUMNS, _COLUMNS)
}
"""Maps an offset along one axis to a bin, coarser with distance. 0 means not shown."""
_CONDITIONS = (
    nethack.BL_MASK_LEV | nethack.BL_MASK_FLY,
    nethack.BL_MASK_BLIND,
    nethack.BL_MASK_CONF | nethack.BL_MASK_STUN,
)
_HEALTH_LEVELS, _HUNGER_LEVELS, _DEPTHS = 6, 5, 8

LEVELS = (
    *[len(KIND_NAMES)] * (CELLS + 1),  # the cells, and what is underfoot
    *[1 + len(OFFSETS)] * 2 * LANDMARK_COUNT,
    *(_HEALTH_LEVELS, _HUNGER_LEVELS, _DEPTHS, *[2] * len(_CONDITIONS)),
    *[2] * len(ITEM_NAMES),
    *(256, 256, 2),  # the message's first words, all of it, and whether it awaits an answer
)


class View:
    """Follows one episode. It remembers the last map, since the player hides the cell it is on."""

    def __init__(self) -> None:
        self._padded = np.full((_ROWS + 2 * _MARGIN, _COLUMNS + 2 * _MARGIN), UNSEEN, np.int16)
        self._map = self._padded[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
        self._place, self._level, self._inventory = (0, 0), [0, 0], b""
        self._underfoot = UNSEEN
        self.symbols = np.zeros(len(LEVELS), np.uint8)
        self.caption = ""

    def update(self, screen: Mapping[str, np.ndarray], message: bytes, asking: bool) -> None:
        stats, inventory = screen["blstats"].tolist(), screen["inv_glyphs"].tobytes()
        self._remember(screen["glyphs"], stats, inventory)
        bearings, seen = self._survey(screen["glyphs"])
        held, flags = _holdings(inventory)
        self.caption = state_caption(seen, held)
        rest = [KINDS[self._underfoot], *bearings, *_status(stats), *flags, *_hashes(message)]
        cells = KINDS.take(self._around(RADIUS)).tobytes()
        self.symbols = np.frombuffer(bytearray(cells + bytes([*rest, asking])), np.uint8)

    def picture(self) -> np.ndarray:
        rows = _tiles()[self._around(_MARGIN)].swapaxes(1, 2)
        return rows.reshape(rows.shape[0] * rows.shape[1], -1, 3)

    def _around(self, radius: int) -> np.ndarray:
        top, left = self._place[0] + _MARGIN - radius, self._place[1] + _MARGIN - radius
        return self._padded[top : top + 2 * radius + 1, left : left + 2 * radius + 1]

    def _remember(self, glyphs: np.ndarray, stats: list[int], inventory: bytes) -> None:
        place = stats[nethack.NLE_BL_Y], stats[nethack.NLE_BL_X]
        level = [stats[nethack.NLE_BL_DNUM], stats[nethack.NLE_BL_DLEVEL]]
        if place != self._place:
            self._underfoot = int(self._map[place])
        landmark = LANDMARKS[self._underfoot]
        taken = inventory != self._inventory and landmark == Landmark.ITEM
        if level != self._level or taken or landmark == Landmark.MONSTER:
            self._underfoot = UNSEEN
        self._place, self._level, self._inventory = place, level, inventory
        self._map[:] = glyphs

    def _survey(self, glyphs: np.ndarray) -> tuple[list[int], frozenset[str]]:
        """Returns the bearings to the nearest of each landmark, and the names of nearby things."""
        y, x = self._place
        found = []
        for cell in NOTABLE.take(glyphs).ravel().nonzero()[0].tolist():
            down, right = cell // _COLUMNS - y, cell % _COLUMNS - x
            glyph = glyphs.item(cell) if down or right else self._underfoot
            found.append((max(abs(down), abs(right)), down, right, glyph))
        bearings, seen = [0] * 2 * len(Landmark), set[str]()
        for distance, down, right, glyph in sorted(found):
            slot = 2 * LANDMARKS.item(glyph)
            if not bearings[slot]:
                bearings[slot : slot + 2] = _BEARINGS[down], _BEARINGS[right]
            if distance <= RADIUS and len(seen) < MOST_SEEN and NAMES[glyph]:
                seen.add(NAMES[glyph])
        return bearings[2:], frozenset(seen)


def _status(stats: list[int]) -> list[int]:
    health = stats[nethack.NLE_BL_HP] / max(stats[nethack.NLE_BL_HPMAX], 1)
    return [
        int(min(max(health, 0), 1) * (_HEALTH_LEVELS - 1)),
        min(stats[nethack.NLE_BL_HUNGER], _HUNGER_LEVELS - 1),
        min(max(stats[nethack.NLE_BL_DEPTH] - 1, 0), _DEPTHS - 1),
        *[bool(stats[nethack.NLE_BL_CONDITION] & mask) for mask in _CONDITIONS],
    ]


@lru_cache(maxsize=4096)
def _holdings(inventory: bytes) -> tuple[frozenset[str], bytes]:
    names = {NAMES[glyph] for glyph in np.frombuffer(inventory, np.int16)}
    return frozenset(names.intersection(ITEM_NAMES)), bytes(each in names for each in ITEM_NAMES)


@lru_cache(maxsize=16384)
def _hashes(message: bytes) -> tuple[int, int]:
    """Hashes a message to two bytes: one for its first two words, and one for all of them.

    A question's choices, in brackets, change with the inventory, and so are left out.
    """
    words = message.partition(b"[")[0].split()
    if not words:
        return 0, 0
    return 1 + crc32(b"".join(words[:2])) % 255, 1 + crc32(b" ".join(words)) % 255


@cache
def _tiles() -> np.ndarray:
    """Returns the picture of each glyph."""
    from minihack.tiles import GlyphMapper

    return np.stack(list(map(GlyphMapper().glyph_id_to_rgb, range(nethack.MAX_GLYPH))))
