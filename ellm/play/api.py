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
    """Loads a run's agent, to step in a loop of your own.

    It starts no Ray, and loads a model only when it needs one. Overrides are as for `evaluate`.

    Args:
        run: A `Run`, or its folder's path or URI.
        checkpoint: `"newest"`, or `"best"` for a run with `eval.every`.
        overrides: Settings to change, with dotted or nested keys.
        env: An `Environment` class or name. A script's class must be given to every call.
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
    """Plays unseen worlds. An episode ends once all its orders have had their effect.

    Args:
        run: A `Run`, or its folder's path or URI.
        goals: Orders in free words. Without them, it has the goals of its training.
        episodes: How many episodes to play.
        max_steps: The most steps in an episode.
        video: An `.mp4`, `.webm` or `.gif` file for the first episode.
        force: Whether an existing file may be replaced.
        **loading: Arguments for `load_agent`.

    Returns:
        `goals`, each with `understood_as`, `plan` and `success_rate`, and `episodes`, each with
        `steps`, `game_reward` and `achieved_at`.
    """
    count = _count(episodes, "episodes")
    limit = None if max_steps is None else _count(max_steps, "max_steps")
    with load_agent(run, **loading) as agent:
        from ellm.agent.episodes import play
        from ellm.agent.video import video_file

        return play(agent, _listed(goals), count, limit, video_file(video, force))


def export_agent(
    run: Location, out: Name, *, force: bool = False, **loading: Any
) -> dict[str, Any]:
    """Writes the Q-network as ONNX, in float32. It needs the `export` extra.

    Args:
        run: A `Run`, or its folder's path or URI.
        out: The ONNX file to write.
        force: Whether an existing file may be replaced.
        **loading: Arguments for `load_agent`.

    Returns:
        The file's metadata: `inputs`, `actions`, `action_names`, `goal_vectors` and
        `prerequisites`.
    """
    need_packages("onnx", "onnxscript")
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
    """Records the agent's play as a Minari dataset. It needs the `export` extra.

    Each call plays new episodes, unless `overrides` has a `seed`.

    Args:
        run: A `Run`, or its folder's path or URI.
        out: The folder to add the dataset to.
        episodes: How many episodes to play.
        goals: Orders in free words. Without them, it has the goals of its training.
        overrides: Settings to change, with dotted or nested keys.
        **loading: Arguments for `load_agent`.

    Returns:
        `folder`, `dataset_id`, `episodes` and `steps`.
    """
    need_packages("minari", "h5py")
    count = _count(episodes, "episodes")
    chosen = with_overrides(overrides, {})
    if "seed" not in flat_settings(chosen):
        chosen["seed"] = secrets.randbits(31)
    with load_agent(run, overrides=chosen, **loading) as agent:
        from ellm.agent.dataset import record

        return record(agent, Path(out).expanduser().absolute(), count, _listed(goals))


def _listed(goals: Sequence[str] | str) -> list[str]:
    return [goals] if isinstance(goals, str) else list(goals or ())


def _count(value: int | str, name: str) -> int:
    count = read_number(str(value).strip())
    if not isinstance(count, int) or count < 1:
        raise InputError(f"{name} must be a whole number from 1 up, not {value!r}")
    return count


def need_packages(*packages: str) -> None:
    missing = [each for each in packages if not find_spec(each)]
    if missing:
        raise InputError(
            f"this needs {' and '.join(missing)}; in a checkout, pip install '.[export]'"
        )
