"""Modules and their optimisers as flat arrays, which is what a checkpoint stores."""

from typing import Any

import numpy as np
import torch

Arrays = dict[str, np.ndarray]


def as_arrays(tensors: dict[str, torch.Tensor]) -> Arrays:
    return {
        name: tensor.detach().to("cpu", copy=True).contiguous().numpy()
        for name, tensor in tensors.items()
    }


def export_state(module: torch.nn.Module, adam: torch.optim.Adam | None) -> Arrays:
    state = adam.state_dict()["state"] if adam else {}
    moments = {
        f"adam.{index}.{name}": value for index in state for name, value in state[index].items()
    }
    return as_arrays(module.state_dict() | moments)


def restore_state(module: torch.nn.Module, adam: torch.optim.Adam | None, arrays: Arrays) -> None:
    tensors = {name: torch.tensor(array) for name, array in arrays.items()}
    if adam:
        state: dict[str, Any] = adam.state_dict() | {"state": {}}
        for key in [key for key in tensors if key.startswith("adam.")]:
            _, index, name = key.split(".")
            state["state"].setdefault(int(index), {})[name] = tensors.pop(key)
        adam.load_state_dict(state)
    module.load_state_dict(tensors)
