"""A goal strategy: for each thing in view, the LLM picks one verb.

From this folder: ellm goals "You see a cow and water." --set goals.strategy=own_strategy:PickAVerb
"""

import re

import ellm

PREFIX = "A sensible person knows what to do with each thing.\nSoup: eat\nTea: drink\nLog: chop\n"


class PickAVerb(ellm.Strategy):
    asks_per_state = False  # there is one question for each thing

    class Options(ellm.Options):
        verbs: str = "eat drink chop mine attack"

    def queries(self, caption: str) -> list[ellm.Choice]:
        seen = re.search(r"You see ([^.]+)", caption)
        things = re.split(r", (?:and )?| and ", seen[1]) if seen else []
        return [self.ask(thing.removeprefix("a ")) for thing in things]

    def ask(self, thing: str) -> ellm.Choice:
        verbs = self.options.verbs.split()
        return ellm.Choice(
            prefix=PREFIX,
            question=f"{thing.capitalize()}:",
            continuations=tuple(f" {verb}" for verb in verbs),
            goals=tuple(f"{verb} {thing}" for verb in verbs),
        )
