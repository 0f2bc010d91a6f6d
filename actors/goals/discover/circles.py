"""Tells, from the facts of the states alone, when an event undoes an earlier one."""

from actors.goals.discover.phrases import holding
from actors.goals.discover.table import Event, GoalTable
from actors.goals.episode import Change, EpisodeGoals


def undone_by(event: Event, episode: EpisodeGoals, after: str, table: GoalTable) -> Change | None:
    """Returns the change that an event reverses, if that closes a circle.

    It does if the event is a repeat, or puts back just what the other changed. It does not if the
    world has moved on in between, so that only now is the event possible or right.
    """
    if not (event.can_undo and episode.standing):
        return None
    changed, is_right = holding(episode.state) ^ holding(after), event.worth_in(episode.state) > 0
    for fact in sorted(event.flips & changed & episode.standing.keys()):
        claim, then = change = episode.standing[fact]
        if not event.needs <= holding(then) or is_right > (event.worth_in(then) > 0):
            continue
        if episode.times.get(event.text):
            return change
        if claim and holding(claim.state) ^ holding(then) == changed:
            earlier = table.event(claim.caption)
            if earlier.recurs and earlier.flips <= event.flips:
                return change
    return None


def record(event: Event, episode: EpisodeGoals, change: Change) -> None:
    """Notes the facts that an event has changed, if it does so by its nature."""
    changed = holding(episode.state) ^ holding(change.after)
    if not event.flips.isdisjoint(changed):
        episode.standing |= dict.fromkeys(changed, change)


def forget_lapsed(episode: EpisodeGoals, state: str) -> None:
    """Forgets the changes of the facts that have since changed back."""
    now = holding(state)
    for fact, change in list(episode.standing.items()):
        if (fact in now) != (fact in holding(change.after)):
            del episode.standing[fact]
