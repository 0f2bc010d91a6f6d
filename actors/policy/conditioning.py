"""How the goals and the state caption reach the policy."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch

from actors.fragment import States
from actors.policy.command_inputs import command_inputs
from actors.settings import PolicySettings
from reward_service.embeddings import EmbeddingTable
from reward_service.similarity import Similarity

NetworkInput = dict[str, torch.Tensor]


def masked(values: torch.Tensor, inputs: Mapping[str, torch.Tensor]) -> torch.Tensor:
    """Returns action values with minus infinity for each action that the inputs rule out."""
    allowed = inputs.get("action_mask")
    return values if allowed is None else values.masked_fill(~allowed, -torch.inf)


@dataclass(frozen=True)
class Conditioning:
    """Gives each text a vector of up to two parts, as the settings need them.

    The first is its embedding. The second has a flag for each of the environment's `deeds`:
    whether that caption would achieve it. Discovered goals have flags even without `deeds`.
    """

    settings: PolicySettings
    embedding_size: int
    match_size: int
    keeps_caption: bool = False
    """Whether states carry their caption: for the policy, or for a bonus."""
    commands: bool = False
    """Whether observations are the rows of a text game."""
    marks_commands: bool = False
    """Whether those rows tell which commands could achieve a goal, in place of flags."""

    @classmethod
    def create(
        cls,
        settings: PolicySettings,
        similarity: Similarity | None,
        flag_count: int,
        *,
        keep_caption: bool = False,
        keep_matches: bool = False,
        commands: bool = False,
    ) -> "Conditioning":
        """Fits the settings to a run. Each `keep_` keeps a part that the policy may not need."""
        if similarity is None:
            return cls(PolicySettings().without_goals(), 0, 0, commands=commands)
        marks = commands and settings.goal_matches
        if not flag_count:
            settings = settings.model_copy(update={"goal_matches": False, "goal_pointer": False})
        keep_caption |= settings.state_caption
        embeds = settings.goal_embeddings or keep_caption
        embedding_size = similarity.embed(["any text"]).shape[1] if embeds else 0
        keep_matches |= settings.goal_matches or settings.goal_pointer
        match_size = flag_count if keep_matches else 0
        return cls(settings, embedding_size, match_size, keep_caption, commands, marks)

    @property
    def size(self) -> int:
        return self.embedding_size + self.match_size

    @property
    def shows_goals(self) -> bool:
        """Whether states carry their goals. A pointer is part of the observation instead."""
        return self.settings.goal_embeddings or self.settings.goal_matches

    @property
    def embedding_inputs(self) -> dict[str, int]:
        """The size of each embedding among the network's inputs."""
        used = {"goals": self.settings.goal_embeddings, "caption": self.settings.state_caption}
        return {name: self.embedding_size for name in used if used[name]}

    def inputs(self, states: States, table: EmbeddingTable) -> NetworkInput:
        """Returns the network's inputs for some states, without goals if the states have none."""
        if self.commands:
            inputs = command_inputs(states.observations)
        else:
            inputs = {"observations": torch.from_numpy(states.observations)}
        if states.blocked is not None:
            inputs["action_mask"] = torch.from_numpy(~states.blocked)
        if states.goals.shape[1]:
            goals = table.sum(states.goals)
            if self.settings.goal_embeddings:
                inputs["goals"] = goals[:, : self.embedding_size]
            if self.settings.goal_matches:
                inputs["matches"] = goals[:, self.embedding_size :].clamp(max=1)
        if self.keeps_caption:
            inputs["caption"] = table.sum(states.captions)[:, : self.embedding_size]
        return inputs
