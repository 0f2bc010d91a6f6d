"""Decides whether the network reads the observations as a view of a grid."""

from gymnasium.spaces import Box, MultiDiscrete

from actors.envs.environment import Environment
from actors.envs.grid_view import GridView
from ellm_common.errors import UserCodeError
from learner.settings import LearnerSettings


def view_in_use(
    settings: LearnerSettings, environment: Environment, space: Box | MultiDiscrete
) -> GridView | None:
    view, has_symbols = environment.grid_view, isinstance(space, MultiDiscrete)
    wanted = settings.grid if has_symbols else settings.tile_grid and len(space.shape) == 3
    if not wanted or view is None:
        return None
    if not isinstance(view, GridView):
        raise UserCodeError(f"its grid_view must be an ellm.GridView, not {view!r:.80}")
    return view if has_symbols or view.picture else None
