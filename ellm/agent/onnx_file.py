"""`ellm export`: an agent's Q-network as an ONNX file that describes its own inputs."""

import json
import logging
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import nn

from actors.envs.commands import FIRST_WORD, VOCABULARY
from actors.envs.grid_view import tile_size
from ellm.agent.agent import Agent
from ellm.store.outputs import OutputFile
from ellm_common.errors import RunError, first_line
from learner.dqn.network import Network, NetworkSpec

FORMAT_VERSION = 1
_MEANINGS = {
    "observations": "What the policy sees; for grey pixels, the last four frames, oldest first",
    "matches": "The sum of the current goals' `matches` vectors, clipped at 1",
    "orders": "Zeros or, to follow goals as orders, the same as `matches`",
    "goals": "The sum of the current goals' `goals` vectors",
    "caption": "The state caption's unit embedding, by the run's reward.encoder",
    "action_mask": "True for each action that is allowed. The others get minus infinity",
}
_TILED = "The image, averaged to {} rows by {} columns, with zeros below it and to its right"
_TEXT_MEANINGS = {
    "observations": "The numbers of each sentence's words, filled up with 0",
    "commands": "The numbers of each command's words, filled up with 0",
    "goal_commands": "1 for each command that could achieve a current goal",
    "action_mask": "True for each place in `commands` that holds one",
}
_TEXT_AXES = {
    "observations": ("sentences", "sentence_words"),
    "commands": ("commands", "command_words"),
    "goal_commands": ("commands",),
    "action_mask": ("commands",),
}
"""In a text game, these axes after the batch's may have any length."""
_TEXT_OUTPUT = {
    "output": "q_values: the value of each of the input `commands`; take the largest",
    "actions": [],
    "words": f"{FIRST_WORD} + crc32(word in lower case, as UTF-8) % {VOCABULARY - FIRST_WORD}",
}


class _Positional(nn.Module):
    def __init__(self, network: Network, names: list[str]) -> None:
        super().__init__()
        self.network, self._names = network, names

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.network.allowed_values(dict(zip(self._names, inputs, strict=True)))


def export_onnx(agent: Agent, out: OutputFile) -> dict[str, Any]:
    [player] = agent.players(1)
    vectors: dict[str, dict[str, list[float]]] = {}
    with agent.make_world() as world:
        state = world.reset(seed=0)
        for orders in [*([goal] for goal in agent.known_goals), []]:
            player.reset()
            player.see(*state)
            player.choose(orders, 0)
            inputs = player.inputs()
            own: dict[str, list[float]] = {
                name: inputs[name][0].tolist() for name in ("matches", "goals") if name in inputs
            }
            vectors |= dict.fromkeys(orders if own else (), own)
    if not agent.settings.active_policy.state_caption:  # a bonus may have wanted it
        inputs.pop("caption", None)
    first = agent.spec.description.first_action
    # The weights are float32 either way, and ONNX Runtime has no bfloat16 convolution.
    spec = replace(NetworkSpec(**agent.policy.arguments), cnn_dtype="float32")
    if agent.has_masks:
        inputs.setdefault("action_mask", torch.ones(1, spec.action_count, dtype=torch.bool))
    meanings, axes = (_MEANINGS | _TEXT_MEANINGS, _TEXT_AXES) if spec.commands else (_MEANINGS, {})
    if spec.grid and spec.colour:
        rows, columns = spec.grid["picture"]
        height, width = tile_size((rows, columns))
        meanings = meanings | {"observations": _TILED.format(rows * height, columns * width)}
    network = spec.build()
    network.load_state_dict(agent.policy.state_dict())
    description = {
        "version": FORMAT_VERSION,
        "environment": agent.settings.env.name,
        "steps": agent.steps,
        "inputs": {
            name: {"shape": ["batch", *axes.get(name, each.shape[1:])]}
            | {"dtype": each.numpy().dtype.name, "meaning": meanings[name]}
            for name, each in inputs.items()
        },
        "output": "q_values: the value of each of the metadata's `actions`; take the largest",
        "actions": list(range(first, first + spec.action_count)),
        "action_names": agent.action_names,
        "goal_vectors": vectors,
        "prerequisites": {goal: agent.steps_before(goal) for goal in vectors},
        **(_TEXT_OUTPUT if spec.commands else {}),
    }
    module = _Positional(network, list(inputs)).eval().requires_grad_(False)
    program = _traced(module, inputs, axes)
    program.model.metadata_props["ellm"] = json.dumps(description)
    with out.draft() as draft:
        draft.write_bytes(program.model_proto.SerializeToString())
    return description


@torch.no_grad()
def _traced(
    module: nn.Module, inputs: dict[str, torch.Tensor], axes: Mapping[str, Sequence[str]]
) -> Any:
    names = {name: ["batch", *axes.get(name, ())] for name in inputs}
    # Each axis that may vary gets a length of its own, or the tracer would take two for one.
    varying = dict.fromkeys(axis for each in names.values() for axis in each)
    lengths = {axis: 2 + number for number, axis in enumerate(varying)}
    examples = tuple(
        each.new_ones([lengths[axis] for axis in names[name]])
        if name in axes
        else torch.cat([each, each])
        for name, each in inputs.items()
    )
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            return torch.onnx.export(
                module,
                examples,
                input_names=list(inputs),
                output_names=["q_values"],
                dynamic_shapes=(tuple(dict(enumerate(each)) for each in names.values()),),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        raise RunError(
            f"the network has no ONNX form: {first_line(error.__cause__ or error)}"
        ) from error
