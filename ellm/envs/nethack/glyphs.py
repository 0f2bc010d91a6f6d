"""Sorts NetHack's 5,976 glyphs into kinds that fit in a byte, and names them."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from nle import nethack


class Landmark(IntEnum):
    """What the agent is told the way to, wherever the map shows it."""

    NONE = 0
    WAY_DOWN = 1
    CLOSED_DOOR = 2
    ITEM = 3
    MONSTER = 4


class Glyph(NamedTuple):
    kind: str
    """What the network can tell apart."""
    name: str = ""
    """What a caption calls it, or "" if it is not worth a mention."""
    landmark: Landmark = Landmark.NONE


_ITEMS = {
    nethack.AMULET_CLASS: "an amulet",
    nethack.ARMOR_CLASS: "armor",
    nethack.COIN_CLASS: "gold",
    nethack.FOOD_CLASS: "food",
    nethack.GEM_CLASS: "a stone",
    nethack.POTION_CLASS: "a potion",
    nethack.RING_CLASS: "a ring",
    nethack.SCROLL_CLASS: "a scroll",
    nethack.SPBOOK_CLASS: "a spellbook",
    nethack.TOOL_CLASS: "a tool",
    nethack.WAND_CLASS: "a wand",
    nethack.WEAPON_CLASS: "a weapon",
}
_SPECIAL_ITEMS = {"skeleton key": "a key", "frost horn": "a horn", "fire horn": "a horn"}
_SPECIAL_ITEMS |= {"tooled horn": "a horn", "horn of plenty": "a horn"}  # they all look alike
ITEM_NAMES = sorted({*_ITEMS.values(), *_SPECIAL_ITEMS.values(), "boots", "a corpse"})
_TERRAIN = {
    "closed door": "a door",
    "open door": "an open door",
    "staircase down": "a staircase down",
    "ladder down": "a ladder down",
    "molten lava": "lava",
    "opulent throne": "a throne",
    "altar": "an altar",
    **{each: each for each in ("water", "ice", "iron bars")},
    **{each: f"a {each}" for each in ("fountain", "sink", "grave", "tree")},
}
_LANDMARKS = {
    "closed door": Landmark.CLOSED_DOOR,
    "staircase down": Landmark.WAY_DOWN,
    "ladder down": Landmark.WAY_DOWN,
}


def terrain_name(glyph: int) -> str:
    """Returns NetHack's name for a terrain glyph, or "" if the glyph shows something else."""
    index = int(glyph) - nethack.GLYPH_CMAP_OFF
    return nethack.symdef.from_idx(index).explanation if 0 <= index < nethack.MAXPCHARS else ""


def _describe(glyph: int) -> Glyph:
    if glyph == nethack.GLYPH_CMAP_OFF:
        return Glyph("unseen")
    if nethack.glyph_is_pet(glyph):
        return Glyph("pet")
    if nethack.glyph_is_monster(glyph):
        monster = nethack.permonst(nethack.glyph_to_mon(glyph))
        article = "an" if monster.mname[0].lower() in "aeiou" else "a"
        return Glyph(f"monster {ord(monster.mlet)}", f"{article} {monster.mname}", Landmark.MONSTER)
    if nethack.glyph_is_invisible(glyph) or nethack.glyph_is_warning(glyph):
        return Glyph("hidden monster", "a hidden monster", Landmark.MONSTER)
    if nethack.glyph_is_body(glyph):
        return Glyph("a corpse", "a corpse")
    if nethack.glyph_is_statue(glyph):
        return Glyph("statue", "a statue")
    if nethack.glyph_is_normal_object(glyph):
        return _describe_object(nethack.objclass(nethack.glyph_to_obj(glyph)))
    if nethack.glyph_is_trap(glyph):
        return Glyph("trap", "a trap")
    terrain = terrain_name(glyph)
    return Glyph(terrain, _TERRAIN.get(terrain, ""), _LANDMARKS.get(terrain, Landmark.NONE))


def _describe_object(item: nethack.objclass) -> Glyph:
    """Describes an object by its looks, so as to reveal nothing that is not yet identified."""
    own = nethack.OBJ_NAME(item) or ""
    if own == "boulder":
        return Glyph("boulder", "a boulder")
    name = _SPECIAL_ITEMS.get(own) or _ITEMS.get(ord(item.oc_class), "")
    if own.endswith(("boots", "shoes")):
        name = "boots"
    return Glyph(name, name, Landmark.ITEM) if name else Glyph("other object")


GLYPHS = [*map(_describe, range(nethack.MAX_GLYPH)), Glyph("")]
"""Every glyph, indexed by id. The last is `NO_GLYPH`, an empty slot of the inventory."""
KIND_NAMES = sorted({each.kind for each in GLYPHS})
KINDS = np.array([KIND_NAMES.index(each.kind) for each in GLYPHS], np.uint8)
LANDMARKS = np.array([each.landmark for each in GLYPHS], np.uint8)
NAMES = [each.name for each in GLYPHS]
NOTABLE = np.array([bool(each.name or each.landmark) for each in GLYPHS])
UNSEEN = nethack.GLYPH_CMAP_OFF
