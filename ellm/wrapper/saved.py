"""The file of a saved reward: all that pays as it did, without asking an LLM."""

import dataclasses
import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from ellm.store.outputs import Name, OutputFile
from ellm_common.errors import InputError
from ellm_common.files import check_version, read_json_object
from ellm_common.settings import validated
from llm_service.queries import Goals, Query

FORMAT_VERSION = 1


class Learned(BaseModel):
    """What the wrappers of one reward have had from the LLM."""

    model_config = ConfigDict(extra="forbid")

    catalogue: dict[str, Any] | None = None
    """An adaptive strategy's state."""
    answers: dict[str, Goals] = {}
    """The answer to each query, by its `query_key`."""
    judged: dict[str, dict[str, float]] = {}
    """With `reward.matcher=judge`, the score of each caption against each goal."""


class RarityShares(BaseModel):
    episodes: int
    shares: dict[str, float]


class SavedReward(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal["ellm-reward"] = "ellm-reward"
    version: int = FORMAT_VERSION
    settings: dict[str, Any]
    """Those that decide the reward."""
    model: str
    """The name of the LLM, for the record."""
    prompts: dict[str, str]
    captioners: dict[str, str | None]
    """The `module:name` of each function that `wrap` was given, or None if it has no such name."""
    action_count: int
    rarity: RarityShares
    learned: Learned

    @classmethod
    def read(cls, name: Name) -> Self:
        path = Path(name).expanduser()
        data = read_json_object(path)
        if data.get("format") != "ellm-reward":
            raise InputError(f"{path} is not a reward that a wrapper has saved")
        check_version(data, FORMAT_VERSION, str(path))
        return validated(cls, data, str(path))

    def write(self, name: Name, *, force: bool) -> None:
        """Replaces an earlier saved reward, and any other file only by `force`."""
        with suppress(InputError):
            force = force or bool(self.read(name))
        with OutputFile.checked(name, force).draft() as draft:
            draft.write_text(self.model_dump_json(), "utf-8")


def query_key(query: Query) -> str:
    fields = [type(query).__name__, dataclasses.asdict(query)]
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()[:32]
