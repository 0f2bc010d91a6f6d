"""The Python API for using a trained agent. Like the rest, it imports torch only when called."""

import secrets
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from actors.envs.environment import Environment
from ellm.api import EVAL_MAY_SET, env_setting
from ellm.config.loading import flat_settings, with_overrides
from ellm.store.locations import Location, open_folder
from ellm.store.outputs import Name, OutputFile
from ellm_common.errors import InputError
from ellm_common.settings import read_number

if TYPE_CHECKING:
    from ellm.agent.agent import Agent


def load_agent(
    run: Location,
    *,
    checkpoint: str = "newest",
    overrides: Mapping[str, Any] | None = None,
    env: type[Environment] | str | None = None,
) -> "Agent":
    """A run's `newest` or `best` agent, to step in a loop of your own.

    It starts no Ray, and loads a model only when it needs one. `overrides` are as for `evaluate`.
    `env` is the run's environment class, if that came from a script or a notebook.
    """
    with ExitStack() as stack:
        folder = stack.enter_context(open_folder(run))
        chosen = with_overrides(overrides, env_setting(env) | {"serial": True})
        settings = folder.settings(chosen, EVAL_MAY_SET)
        from ellm.run.evaluation import stored_agent

        agent = stored_agent(folder, settings, checkpoint)
        agent.resources.push(stack.pop_all())  # the run's prompts may be in a temporary folder
        return agent


def play_agent(
    run: Location,
    *,
    goals: Sequence[str] | str = (),
    episodes: int | str = 1,
    max_steps: int | str | None = None,
    video: Name | None = None,
    force: bool = False,
    **loading: Any,
) -> dict[str, Any]:
    """Plays unseen worlds under orders in free words, or else under the goals of training.

    Returns how each order was understood, and when each goal was achieved. Only with `force`
    does `video` overwrite a file. `loading` is for `load_agent`.
    """
    count, limit = (
        _count(episodes, "episodes"),
        None if max_steps is None else _count(max_steps, "max_steps"),
    )
    with load_agent(run, **loading) as agent:
        from ellm.agent.episodes import play
        from ellm.agent.video import video_file

        return play(agent, _listed(goals), count, limit, video_file(video, force))


def export_agent(
    run: Location, out: Name, *, force: bool = False, **loading: Any
) -> dict[str, Any]:
    """Writes the Q-network as ONNX, and returns the description of its inputs that the file has.

    Only `force` overwrites a file.
    """
    _need("onnx", "onnxscript")
    file = OutputFile.checked(out, force)
    with load_agent(run, **loading) as agent:
        from ellm.agent.onnx_file import export_onnx

        return export_onnx(agent, file)


def record_dataset(
    run: Location,
    out: Name,
    *,
    episodes: int | str = 10,
    goals: Sequence[str] | str = (),
    overrides: Mapping[str, Any] | None = None,
    **loading: Any,
) -> dict[str, Any]:
    """Adds a Minari dataset of the agent's play to the folder `out`, and returns its id.

    Each call plays new episodes, unless `overrides` has a `seed`.
    """
    _need("minari", "h5py")
    count, chosen = _count(episodes, "episodes"), with_overrides(overrides, {})
    if "seed" not in flat_settings(chosen):
        chosen["seed"] = secrets.randbits(31)
    with load_agent(run, overrides=chosen, **loading) as agent:
        from ellm.agent.dataset import record

        return record(agent, Path(out).expanduser().absolute(), count, _listed(goals))


def _listed(goals: Sequence[str] | str) -> list[str]:
    return [goals] if isinstance(goals, str) else list(goals or ())


def _count(value: int | str, name: str) -> int:
    if not isinstance(count := read_number(str(value).strip()), int) or count < 1:
        raise InputError(f"{name} must be a whole number from 1 up, not {value!r}")
    return count


def _need(*packages: str) -> None:
    if missing := [each for each in packages if not find_spec(each)]:
        raise InputError(
            f"this needs {' and '.join(missing)}; in a checkout, pip install '.[export]'"
        )
