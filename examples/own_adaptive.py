"""A strategy that learns from play: each deed that the LLM approves of becomes a goal.

From here: ellm pretrain --set env.name=chores:Chores --set goals.strategy=own_adaptive:Approval
"""

import ellm

QUESTION, ANSWERS = "{}\nWas that a sensible thing to do? Answer:", (" Yes", " No")


class Approved(ellm.AdaptiveGoals):  # each actor has one
    approved, met = (), frozenset()

    def goals(self, indices: list[int]) -> list[tuple]:
        return [self.approved[: self.width]] * len(indices)

    def note(self, episode: object, action: int, caption: str) -> None:
        self.met |= {caption}

    def take_notes(self) -> frozenset[str]:
        return self.met

    def receive(self, broadcast: tuple | None) -> None:
        self.approved = broadcast or ()


class Approver(ellm.Coordinator):  # a run has one
    def __init__(self, spec: object) -> None:
        super().__init__(spec)
        self.margins = {}

    def add(self, notes: frozenset[str]) -> None:
        new = sorted(notes - self.margins.keys())
        asked = {deed: ellm.YesNo("", QUESTION.format(deed), ANSWERS) for deed in new}
        answers = self.llm.answers(list(asked.values()))
        self.restore(self.margins | {deed: asked[deed].margin(answers) for deed in asked})

    def export(self) -> dict:
        return self.margins

    def restore(self, stored: dict) -> None:
        self.margins = dict(stored)
        self.broadcast = tuple(deed for deed in stored if stored[deed] > 0)


class Approval(ellm.AdaptiveStrategy):
    source, coordinator = Approved, Approver
