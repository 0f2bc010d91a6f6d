"""An environment that steps as a Gymnasium `VectorEnv`.

From this folder: ellm pretrain picnic.yaml --set env.name=own_vector_env:VectorPicnic --steps 60k
"""

from gymnasium.vector import SyncVectorEnv, VectorEnv
from picnic import Picnic, PicnicEnv


class VectorPicnic(Picnic):
    def make_vec(self, count: int) -> VectorEnv:
        return SyncVectorEnv([PicnicEnv] * count)
