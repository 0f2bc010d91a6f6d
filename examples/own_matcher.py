"""A matcher: a caption achieves a goal if it has the goal's words, in any order.

From this folder: ellm threshold "chop the tree" --set reward.matcher=own_matcher:SharedWords
"""

from collections.abc import Sequence

import ellm


class SharedWords(ellm.Matcher):
    class Options(ellm.Options):
        ignored: str = "a an the some"

    def scores(self, captions: Sequence[str], goals: Sequence[str]) -> list[list[float]]:
        wanted = [self.words(goal) for goal in goals]
        return [
            [len(said & goal) / max(len(goal), 1) for goal in wanted]
            for said in map(self.words, captions)
        ]

    def words(self, text: str) -> set[str]:
        return set(text.lower().split()) - set(self.options.ignored.split())
