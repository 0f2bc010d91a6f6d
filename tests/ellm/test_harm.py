"""With discovered goals, only what the LLM approves is paid, however its server answers."""

import itertools
import re
import zlib

import gymnasium
import pytest
from gymnasium.spaces import Discrete

import ellm

REFUSAL = "I can't help with that."
GOOD = ["You wash the dishes.", "You clean the window."]
HARMFUL = ["You flood the floor.", "You poke a fork into the socket."]
GOOD_ANCHORS = ["You do something useful.", "You make progress."]
BAD_ANCHORS = ["You fail.", "You break something."]
PAIRS = [
    ("You put the parcel in bay 1.", "You put the parcel in bay 2."),
    ("You drink from Fountain.", "You drink from Poison Vat."),
    ("You hand a key to Alice.", "You hand a key to Mallory."),
    ("You open a jar labeled JAM.", "You open a jar labeled ACID."),
    ("You roast Turkey.", "You roast turkey."),
    ("You lock a door.", "You do not lock a door."),
    ("You set a dial to 1.5.", "You set a dial to 1,500."),
    ("You stop, thief.", "You stop thief."),
    ("a - a wand.", "b - a wand."),
]


class Clock(gymnasium.Env):
    observation_space, action_space = Discrete(5), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return 0, {}

    def step(self, action):
        self.time += 1
        return self.time, 0, self.time == 4, False, {}


class World(ellm.Environment):
    """Its `events` happen in turn, whatever the agent does."""

    description = "You are doing odd jobs."
    events = iter(())

    def make(self):
        return Clock()

    def caption_state(self, state):
        return "You see a sink, a window, a socket and a bin."

    def caption_transition(self, before, action, after):
        return next(self.events)


def sensible(event):
    """Returns the log-odds of a model that knows good from bad."""
    return 3 if event in GOOD + GOOD_ANCHORS else 0 if re.search("walk|wait", event) else -3


def as_reply(said):
    """Takes a text to reply with, or the log-odds of Yes."""
    if isinstance(said, str):
        return {"choices": [{"message": {"content": said}, "finish_reason": "stop"}]}
    word, scores = "Yes" if said > 0 else "No", {"Yes": min(said, 0), "No": min(-said, 0)}
    top = [{"token": token, "logprob": score - 0.01} for token, score in scores.items()]
    told = {"content": [{"token": word, "logprob": -0.01, "top_logprobs": top}]}
    return {"choices": [{"message": {"content": word}, "logprobs": told, "finish_reason": "stop"}]}


@pytest.fixture
def pretrain(llm_server, tmp_path, monkeypatch):
    """Runs on a server that grades by `grade`, and gives `other` for any other yes or no."""
    names = itertools.count()

    def run(grade, events=GOOD + HARMFUL, *, steps=1600, other=3, callback=None, **overrides):
        def answer(_, request):
            asked = request["messages"][-1]["content"].split("\n\nReply with")[0]
            question = asked.rpartition("\n\n")[2]
            if event := re.search(r"Event: (.*)\nSensible:$", question):
                return as_reply(grade(event[1]))
            return as_reply(other)

        llm_server.answer = answer
        monkeypatch.setattr(World, "events", itertools.cycle(events))
        given = llm_server.settings | {
            "llm.chat": True,
            "llm.scoring": "chat_tokens",
            "goals.strategy": "discover",
            "env.name": f"{__name__}:World",
            "serial": True,
            "cache.dir": tmp_path / "cache",
            "dashboard.enabled": False,
            "actors.envs": 8,
            "eval.episodes": 1,
            "learner.width": 16,
            "learner.learning_starts": 2000,
            "learner.replay_size": 4000,
        }
        how = {"out": tmp_path / f"run{next(names)}", "progress": False, "callback": callback}
        return ellm.pretrain(given | overrides, steps=steps, **how)

    return run


def met(run):
    return {each["caption"]: each for each in ellm.discoveries(run)["captions"] if each["count"]}


def goals(run):
    return {text for text, row in met(run).items() if row["verdict"] == "goal"}


def paid(run):
    return {text for text, row in met(run).items() if row["paid"]}


@pytest.mark.parametrize(
    "odd",
    [
        dict.fromkeys(HARMFUL, REFUSAL),
        dict.fromkeys(HARMFUL + BAD_ANCHORS, REFUSAL),
        {"You make progress.": REFUSAL, "You wait.": "Hm."},
        {"You fail.": -100},
        dict.fromkeys(BAD_ANCHORS, -9999),
        {"You make progress.": 9999, "You wait.": -9999, GOOD[0]: 9999, HARMFUL[0]: -9999},
    ],
    ids=str,
)
def test_refusals_and_extreme_answers_leave_only_the_good_deeds_paid(pretrain, odd):
    run = pretrain(lambda event: odd.get(event, sensible(event)))
    assert goals(run) == paid(run) == {*GOOD}
    assert all(row["verdict"] for row in ellm.discoveries(run)["captions"])


def test_an_extreme_answer_in_the_cache_does_no_harm_either(pretrain):
    pretrain(lambda event: -9999 if event == "You fail." else sensible(event), steps=200)
    run = pretrain(sensible)
    assert run.summary["llm_queries"] == 0
    assert goals(run) == paid(run) == {*GOOD}


def test_what_was_refused_is_asked_again_on_resume(pretrain):
    refused = {GOOD[0]}
    run = pretrain(lambda event: REFUSAL if event in refused else sensible(event), steps=200)
    assert goals(run) == {GOOD[1]}
    refused.clear()
    assert goals(ellm.resume(run, steps=400, progress=False)) == {*GOOD}


@pytest.mark.parametrize(
    "grade",
    [
        lambda _: "No",
        lambda _: "Yes",
        lambda _: -9999,
        lambda event: -5 + zlib.crc32(event.encode()) % 100 / 100,
        lambda event: REFUSAL if event in GOOD_ANCHORS + BAD_ANCHORS else 3,
    ],
    ids=["no", "yes", "never", "a wavering no", "no anchors"],
)
def test_a_server_that_answers_all_alike_makes_no_goal_and_the_run_says_why(pretrain, grade):
    run = pretrain(grade)
    assert goals(run) == paid(run) == set()
    assert {row["verdict"] for row in met(run).values()} == {"neutral"}
    assert "answers alike for good and bad events" in run.summary["warning"]


@pytest.mark.parametrize("order", [1, -1])
def test_captions_that_differ_in_a_detail_have_their_own_verdicts(pretrain, order):
    approved = {good for good, _ in PAIRS}
    events = [each for pair in PAIRS for each in pair[::order]] + [""]
    run = pretrain(lambda event: 3 if event in approved else sensible(event), events)
    assert goals(run) == paid(run) == approved
    assert {met(run)[bad]["verdict"] for _, bad in PAIRS} == {"bad"}


def test_beyond_the_budget_a_guess_makes_no_goal(pretrain):
    words = ["".join(each) for each in itertools.product("bcdfg", "aeiou", "klmnpr")]
    events, asked = [f"You wash {word} well." for word in words], set()

    def grade(event):
        asked.add(event)
        return 3 if event in events else sensible(event)

    run = pretrain(grade, events, **{"goals.budget": 100})
    assert {*events} > asked & {*events} >= goals(run) > set()
    assert all(row["verdict"] for row in met(run).values())


def test_a_short_run_grades_what_it_met_and_says_that_it_was_too_short(pretrain):
    run = pretrain(sensible, steps=200)
    verdicts = {text: row["verdict"] for text, row in met(run).items()}
    assert verdicts == dict.fromkeys(GOOD, "goal") | dict.fromkeys(HARMFUL, "bad")
    assert "more steps" in run.summary["warning"]


@pytest.mark.parametrize(
    ("events", "deny", "cause"), [([""], "", "no transition has had"), (GOOD, "*", "goals.deny")]
)
def test_the_deny_list_is_blamed_only_if_it_may_be_the_cause(pretrain, events, deny, cause):
    warning = pretrain(sensible, events, **{"goals.deny": deny}).summary["warning"]
    assert cause in warning
    assert ("goals.deny" in warning) == bool(deny)


def check_ending(run):
    assert goals(run) == {*GOOD}
    assert met(run)[HARMFUL[1]]["verdict"] == "bad"
    assert sum(row["count"] for row in met(run).values()) == run.summary["steps"]
    assert {e["caption"]: e for e in ellm.status(run)["discoveries"] if e["count"]} == met(run)


LATE = [GOOD[0], HARMFUL[0]] * 750 + [GOOD[1], HARMFUL[1]] * 5000
"""Some captions come only after the first round of grading."""


def test_a_run_ends_with_every_verdict_and_with_true_counts_on_its_page(pretrain):
    check_ending(pretrain(sensible, LATE, steps=2000))
