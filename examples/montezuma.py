"""Montezuma's Revenge, captioned from its RAM (`pip install ale-py`). From this folder:

ellm pretrain --env montezuma:Montezuma --steps 100k --out runs/montezuma
ellm discoveries runs/montezuma
"""

from typing import Any

import ellm

ITEMS = {0x01: "hammer", 0x1E: "key", 0x60: "sword", 0x80: "torch"}  # bits of the inventory
FLOORS = {235: "top ledge", 192: "middle ledge", 148: "ground"}  # by the player's height


class Montezuma(ellm.Environment):
    gymnasium_id = "ALE/MontezumaRevenge-v5"
    description = "You explore a deadly temple: you climb to its keys, and open doors to new rooms."

    def facts(self, state: ellm.State) -> dict[str, Any]:
        ram = state.info["ram"].tolist()
        side = "left" if ram[42] < 50 else "right" if ram[42] > 105 else "centre"
        items = {name for bits, name in ITEMS.items() if ram[65] & bits}
        facts = {"lives": ram[58], "you enter": f"room {ram[3]}", "inventory": items}
        if ram[43] in FLOORS and not ram[55]:  # it stands, and is not dying
            facts["you reach"] = f"the {side} of the {FLOORS[ram[43]]}"
        return facts
