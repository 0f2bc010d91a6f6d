"""How code that only looks on, such as a trace or a video, follows the goal loop."""

from typing import Protocol

from actors.goals.active import ActiveGoals
from reward_service.reward import GoalRewards


class Observer(Protocol):
    def before_step(self, active: ActiveGoals) -> None: ...

    def after_step(
        self, active: ActiveGoals, captions: list[str], rewarded: GoalRewards
    ) -> None: ...
