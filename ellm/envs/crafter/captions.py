"""Puts Crafter's states and transitions into words, from the symbolic observation."""

from functools import lru_cache

import numpy as np

from ellm.envs.crafter.actions import NOUNS, PAPER_ACTIONS, STOCK_EQUIVALENT, action_names
from ellm.envs.crafter.names import COW, ENERGY, IS_VITAL, ITEMS, OUTSIDE, SYMBOLS, Outcome
from ellm.envs.crafter.observation import FACED, FACING, INVENTORY, ITEM_LEVELS
from llm_service.strategies.scene import Scene

_RENAMED = {"table": "crafting table", "sapling": "plant", "ripe_plant": "plant"}
_UNMENTIONED = ("outside", "player", "sand", "arrow")
_NEEDS = {"health": "hurt", "food": "hungry", "drink": "thirsty", "energy": "sleepy"}

SYMBOL_WORDS = tuple("" if name in _UNMENTIONED else _RENAMED.get(name, name) for name in SYMBOLS)
ITEM_WORDS = tuple(_NEEDS.get(name) or _RENAMED.get(name, name).replace("_", " ") for name in ITEMS)
"""What a caption calls each item. For a vital, it is the word for lacking it."""

_TOLD_TO_LLM = ~IS_VITAL | (np.arange(len(ITEMS)) == ENERGY)
_ITEM_BITS = 1 << np.arange(len(ITEMS))
_SYMBOL_BITS = np.array([1 << SYMBOL_WORDS.index(word) if word else 0 for word in SYMBOL_WORDS])


def caption_states(observations: np.ndarray, *, all_needs: bool) -> list[str]:
    """Captions what is in view, faced and held, and `all_needs` or else sleepiness alone."""
    things = np.bitwise_or.reduce(_SYMBOL_BITS[observations[:, :INVENTORY]], axis=1)
    inventory = observations[:, INVENTORY:FACING]
    notable = np.where(IS_VITAL, inventory < ITEM_LEVELS - 1, inventory > 0)
    items = (notable if all_needs else notable & _TOLD_TO_LLM) @ _ITEM_BITS
    return list(map(_caption, things.tolist(), observations[:, FACED].tolist(), items.tolist()))


@lru_cache(maxsize=4096)
def _caption(thing_bits: int, faced: int, item_bits: int) -> str:
    notable = [index for index in range(len(ITEMS)) if item_bits >> index & 1]
    return Scene(
        things=tuple(
            sorted(word for bit, word in enumerate(SYMBOL_WORDS) if thing_bits >> bit & 1)
        ),
        faced=(SYMBOL_WORDS[faced],) if SYMBOL_WORDS[faced] else (),
        items=tuple(ITEM_WORDS[index] for index in notable if not IS_VITAL[index]),
        needs=tuple(ITEM_WORDS[index] for index in notable if IS_VITAL[index]),
    ).caption()


_ALL_THINGS, _ALL_ITEMS = int(np.bitwise_or.reduce(_SYMBOL_BITS)), int(_TOLD_TO_LLM @ _ITEM_BITS)
COVERING_CAPTIONS = (_caption(_ALL_THINGS, OUTSIDE, _ALL_ITEMS),)


class TransitionCaptioner:
    """Names the action taken, in the paper's words, if it succeeded.

    `strict` success: it had its effect. `loose`: that, or its noun was faced or held. `always`:
    choosing it is enough.
    """

    def __init__(self, rules: str, success: str) -> None:
        self._success = success
        # By action, thing faced and whether it killed. Stock `do` needs all three for its name.
        self._names = np.array(
            [
                [[_name(action, faced, kill) for kill in (0, 1)] for faced in range(len(SYMBOLS))]
                for action in action_names(rules)
            ],
            dtype=object,
        )
        self._actions = {name: index[0] for index, name in np.ndenumerate(self._names)}
        nouns = np.vectorize(_noun)(self._names[:, :, 0])
        self._faces_noun = (nouns == np.array(SYMBOL_WORDS)) & (nouns != "")
        self._items_named = nouns[:, :, None] == np.array(ITEM_WORDS)
        self._may_be_at_hand = self._faces_noun | self._items_named.any(2)

    def action_for(self, caption: str) -> int | None:
        return self._actions.get(caption)

    def one(self, before: np.ndarray, action: int, outcome: int) -> str:
        """Captions a single transition, with a fast path for actions that had no effect."""
        idle = outcome not in (Outcome.EFFECT, Outcome.KILL) and self._success != "always"
        faced = before[FACED]
        if idle and not (self._success == "loose" and self._may_be_at_hand[action, faced]):
            return ""
        return self(before[None], np.array([action]), np.array([outcome]))[0]

    def __call__(self, before: np.ndarray, actions: np.ndarray, outcomes: np.ndarray) -> list[str]:
        faced, killed = before[:, FACED], outcomes == Outcome.KILL
        success = (outcomes == Outcome.EFFECT) | killed | (self._success == "always")
        if self._success == "loose":
            held = (self._items_named[actions, faced] & (before[:, INVENTORY:FACING] > 0)).any(1)
            success |= (self._faces_noun[actions, faced] | held) & (outcomes != Outcome.ASLEEP)
        return np.where(success, self._names[actions, faced, killed.astype(int)], "").tolist()


def _name(action: str, faced: int, kill: int) -> str:
    if action in PAPER_ACTIONS:
        return action
    if action == "do" and faced == COW:
        return "eat cow" if kill else "attack cow"
    wanted = (action, SYMBOL_WORDS[faced] if action == "do" else None)
    return next((name for name, stock in STOCK_EQUIVALENT.items() if stock == wanted), "")


def _noun(name: str) -> str:
    noun = name.partition(" ")[2]
    return noun if noun in NOUNS else ""
