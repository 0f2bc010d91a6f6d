"""The Q-network of a text game, which scores each command against the state."""

import numba
import numpy as np
import torch
from torch import nn
from torch.nn.functional import embedding

from actors.envs.commands import MAX_COMMAND_WORDS as PLACES
from actors.envs.commands import VOCABULARY
from learner.dqn.dueling import ADVANTAGE_SCALE, ResidualBlock
from learner.dqn.encoders import WORD_SCALE, word_sums
from learner.dqn.network import Inputs, Network, NetworkSpec

FIRST_FOCUS = 4.0
"""How strongly, at first, a command attends to the sentences that have its words."""
FACTS = 3
"""A command's shared words, at most and in all, and whether it could achieve a goal."""


class CommandNetwork(Network):
    """Reads each sentence and each command as a sum of word vectors, which it learns.

    A command attends to the sentences, above all those that have its words. Which words they
    share is known even for a word that training never met.
    """

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__(spec)
        size, width = spec.text_width, spec.width
        self.words = nn.Parameter(torch.randn(VOCABULARY, size) * WORD_SCALE)
        self.places = nn.Parameter(torch.ones(PLACES, size))
        self.sentence = nn.Sequential(nn.LayerNorm(size), nn.Linear(size, size), nn.ReLU())
        self.command_norm = nn.LayerNorm(size)
        self.query = nn.Linear(size, size, bias=False)
        self.focus = nn.Parameter(torch.tensor(FIRST_FOCUS))
        self.pair = nn.Linear(2 * size, width)
        self.facts = nn.Linear(FACTS, width, bias=False)
        self.pair_norm = nn.LayerNorm(width)
        self.state = nn.Linear(size + width, width)
        self.texts = nn.ModuleDict(
            {name: nn.Linear(each, width) for name, each in spec.embedding_inputs.items()}
        )
        blocks = (ResidualBlock(width) for _ in range(spec.blocks))
        self.blocks = nn.Sequential(*blocks, nn.LayerNorm(width), nn.ReLU())
        self.own, self.common = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        self.value, self.advantage = nn.Linear(width, 1), nn.Linear(width, 1)

    def clear_values(self) -> None:
        for parameter in (*self.value.parameters(), *self.advantage.parameters()):
            nn.init.zeros_(parameter)

    def forward(self, inputs: Inputs) -> torch.Tensor:
        words, allowed = inputs["observations"], inputs["action_mask"]
        present = words[..., 0] > 0
        sentences = self.sentence(word_sums(words, self.words))
        places = _places_in_use(allowed)
        rows = places // allowed.shape[1]
        pairs = self._pairs(inputs, sentences, present, places)

        told = (sentences * present[..., None]).sum(1) / present.sum(1, keepdim=True).clamp(min=1)
        offered = (_spread(pairs, places, allowed) * allowed[..., None]).amax(1)
        state = self.state(torch.cat([told, offered], 1))
        for name, layer in self.texts.items():
            state = state + layer(inputs[name])
        state = self.blocks(state)

        hidden = (self.own(pairs) + self.common(state).index_select(0, rows)).relu()
        advantages = _spread(self.advantage(hidden), places, allowed)[..., 0]
        return self.value(state) + ADVANTAGE_SCALE * advantages

    def _pairs(
        self, inputs: Inputs, sentences: torch.Tensor, present: torch.Tensor, places: torch.Tensor
    ) -> torch.Tensor:
        """Returns the features of each command in use, with the sentences that it attends to."""
        words = _picked(inputs["commands"], places)
        vectors = embedding(words, self.words, padding_idx=0) * (words > 0)[..., None]
        commands = self.command_norm((vectors * self.places[: words.shape[1]]).sum(1))

        shared = shared_words(inputs["observations"], inputs["commands"])
        queries = _spread(self.query(commands), places, inputs["action_mask"])
        scores = queries @ sentences.transpose(1, 2) / sentences.shape[2] + self.focus * shared
        weights = scores.masked_fill(~present[:, None], -1e4).softmax(2)
        attended = _picked(weights @ (sentences * present[..., None]), places)
        facts = torch.stack([shared.amax(2), shared.sum(2), inputs["goal_commands"]], 2)
        features = self.pair(torch.cat([commands, attended], 1))
        return self.pair_norm(features + self.facts(_picked(facts, places))).relu()


def shared_words(sentences: torch.Tensor, commands: torch.Tensor) -> torch.Tensor:
    """Counts each command's words in each sentence, as `[batch, commands, sentences]`.

    A word that several sentences have is divided among them, so that "the" counts for little.
    """
    if sentences.is_cpu and not torch.compiler.is_exporting():
        return torch.from_numpy(_shared_words(sentences.numpy(), commands.numpy()))
    return shared_words_by_comparing(sentences, commands)


def shared_words_by_comparing(sentences: torch.Tensor, commands: torch.Tensor) -> torch.Tensor:
    """Does as `shared_words` by comparing all pairs of words, which suits ONNX and a GPU."""
    same = commands[:, :, :, None, None] == sentences[:, None, None]
    has = (same.any(4) & (commands > 0)[..., None]).float()
    return (has / has.sum(3, keepdim=True).clamp(min=1)).sum(2)


@numba.njit(cache=True)
def _shared_words(sentences: np.ndarray, commands: np.ndarray) -> np.ndarray:
    count = sentences.shape[1]
    shared = np.zeros((len(commands), commands.shape[1], count), np.float32)
    has, totals = np.zeros((VOCABULARY, count), np.bool_), np.zeros(VOCABULARY, np.int32)
    for row in range(len(commands)):
        for line in range(count):
            for word in sentences[row, line]:
                if word and not has[word, line]:
                    has[word, line] = True
                    totals[word] += 1
        for command in range(commands.shape[1]):
            for word in commands[row, command]:
                for line in range(count if totals[word] else 0):
                    shared[row, command, line] += has[word, line] / totals[word]
        for line in range(count):
            for word in sentences[row, line]:
                has[word, line], totals[word] = False, 0
    return shared


def _places_in_use(allowed: torch.Tensor) -> torch.Tensor:
    """Returns the places, among all of a batch, that hold a command. Most hold none."""
    if torch.compiler.is_exporting():  # where no shape may depend on values
        return torch.arange(allowed.numel())
    return allowed.flatten().nonzero()[:, 0]


def _picked(values: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
    return values.flatten(0, 1).index_select(0, places)


def _spread(values: torch.Tensor, places: torch.Tensor, like: torch.Tensor) -> torch.Tensor:
    """Undoes `_picked`, with zeros in the other places."""
    if not torch.compiler.is_exporting():
        values = values.new_zeros(like.numel(), values.shape[1]).index_copy_(0, places, values)
    return values.reshape(*like.shape, values.shape[1])
