"""Random play, which a test can slow down without changing the run's settings."""

import os
import time

from actors.goals.methods import Random

PAUSE = "ELLM_TEST_PAUSE_SECONDS"


class Dawdling(Random):
    def reward(self, step):
        time.sleep(float(os.environ.get(PAUSE, 0)))
        return step.goal_rewards
