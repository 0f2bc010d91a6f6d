"""One game of TextWorld-Express as a Gymnasium env, whose `step` takes a command."""

import json
import re
import string
from typing import Any

import gymnasium
from gymnasium.spaces import Text

import ellm
from ellm.envs.textworld.java import Java, shared_java

GENERATION_TRIES = 20

_SEEING = re.compile(r"In \w+ part of the room you see|There is also|You also see")
_EMPTY = re.compile(r",? that (?:has nothing on it|is empty)")


class Game(gymnasium.Env[str, str]):
    """The observation is the task, the room, the inventory, and the answer to the last command."""

    observation_space = Text(100_000, charset=string.printable)
    action_space = Text(1000, charset=string.printable)

    def __init__(self, name: str, parameters: str, fold: str, moves: int) -> None:
        self._java: Java | None = shared_java()
        self._game = self._java.new_game()
        self._name, self._fold, self._moves = name, fold, moves
        problem = self._game.load(name, parameters.replace(" ", ""))
        if problem:
            games = ", ".join(self._game.getGameNames())
            raise ellm.InputError(f"{problem.strip()} The games, for env.variant, are {games}")

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        super().reset(seed=seed)
        found = self._generate()
        self._task = self._game.getTaskDescription()
        self._properties = json.loads(self._game.getGenerationPropertiesJSON())
        self._score, self._steps = 0.0, 0
        return self._state(found, found["observation"] if self._name != "twc" else "")

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        found = json.loads(self._game.stepJSON(action))
        reward, self._score = found["score"] - self._score, found["score"]
        self._steps += 1
        ended = found["tasksuccess"] or found["taskfailure"] or found["score"] >= 1
        observation, info = self._state(found, found["observation"])
        return observation, reward, ended, not ended and self._steps >= self._moves, info

    def close(self) -> None:
        self._game = self._java = None

    def _generate(self) -> dict[str, Any]:
        """Starts a game. A rare seed gives none, as when its room cannot hold enough objects."""
        from py4j.protocol import Py4JJavaError

        for _ in range(GENERATION_TRIES):
            world = int(self.np_random.integers(2**31))
            try:
                return json.loads(self._game.generateNewGameJSON(world, self._fold, False))
            except Py4JJavaError as error:
                cause = error.java_exception.getMessage()
        raise ellm.InputError(f"TextWorld-Express cannot make a game with env.parameters: {cause}")

    def _state(self, found: dict[str, Any], answer: str) -> tuple[str, dict[str, Any]]:
        lines = [each.strip() for each in found["inventory"].splitlines()[1:]]
        held = [each for each in lines if each and not each.endswith("empty.")]
        room = _EMPTY.sub("", _SEEING.sub("You see", found["look"])).strip()
        scene = " ".join([room, *(f"You have {each}." for each in held)])
        is_old_news = answer in (found["look"], found["inventory"])
        info = {
            "task": self._task,
            "scene": scene,
            "answer": "" if is_old_news else answer.strip(),
            "commands": sorted(found["validActions"]),
            "success": self._success(found, len(held)),
        }
        return "\n".join([self._task, scene, info["answer"]]), info

    def _success(self, found: dict[str, Any], held: int) -> float:
        """Returns the share of TWC's objects that are in place, or else whether the game is won."""
        if self._name != "twc":
            return float(found["tasksuccess"])
        # TWC's raw score is 2 for each object in its place, and 1 for each that is held.
        return (found["scoreRaw"] - held) / 2 / self._properties["numItemsToPutAway"]
