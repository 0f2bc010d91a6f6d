"""`ellm preview`, the user's grades, and what `ellm discoveries` tells of costs."""

import json

import pytest

import ellm
from ellm.cli import main
from tests.ellm.wrapper import worlds

DISHES, FLOOD = "You wash the dishes.", "You flood the floor."
SMALL = {"serial": True, "dashboard.enabled": False, "actors.envs": 8, "eval.episodes": 2}
SMALL |= {"learner.width": 8, "learner.learning_starts": 1500, "learner.replay_size": 4000}


class Hidden(ellm.Environment):
    """Its state caption shows nothing, so that washing again and again cannot be told a circle."""

    description = worlds.ABOUT

    def make(self):
        return worlds.Sink(12)

    def caption_state(self, state):
        return "You stand by the sink."

    def caption_transition(self, before, action, after):
        return after.info["event"]


@pytest.fixture
def chores(tmp_path):
    return worlds.services(tmp_path) | {"env.name": "examples.chores:Chores"}


def by_caption(result):
    return {each["caption"]: each for each in result["captions"]}


def flags(settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]


def test_it_shows_what_is_paid_and_charged_and_why(chores, capsys):
    result = ellm.preview(overrides=chores, steps=800)
    good, bad = (by_caption(result)[each] for each in (DISHES, FLOOD))
    assert (result["steps"], result["is_whole"], result["loops"]) == (800, True, [])
    assert (good["verdict"], good["paid"]) == ("goal", good["count"])
    assert good["total"] == pytest.approx(good["count"] * good["reward"], abs=0.1)
    assert (bad["verdict"], bad["reward"], bad["total"]) == ("bad", -0.25, -0.25 * bad["count"])
    assert main(["preview", "--steps", "800", "--why", *flags(chores)]) == 0
    shown = capsys.readouterr().out
    assert f"-0.76   -0.25  bad      {FLOOD!r}" in shown
    assert f"Event: {FLOOD} Sensible: No (log-odds of yes: -2.9)" in shown


def test_it_flags_a_loop_that_pays_and_not_one_that_is_taken_back(tmp_path):
    given = {"overrides": worlds.services(tmp_path), "steps": 1500}
    loops = [each["events"] for each in ellm.preview(env=Hidden, **given)["loops"]]
    assert [DISHES] in loops
    assert [FLOOD] not in loops
    given["overrides"] |= {"goals.grades": "*zib*: 1"}
    door = ellm.preview(env="tests.helpers.small_worlds:Door", **given)
    assert [each["verdict"] for each in door["captions"]] == ["goal", "goal"]
    assert door["loops"] == []


def test_it_compares_two_rewards_on_the_same_play(chores, capsys):
    versus = ["--versus", "env.description=You wash everything in sight."]
    assert main(["preview", "--steps", "400", "--json", *versus, *flags(chores)]) == 0
    result = json.loads(capsys.readouterr().out)
    one, other = (by_caption(each)[FLOOD] for each in (result, result["versus"]))
    assert one["count"] == other["count"]
    assert (one["reward"], other["reward"]) == (-0.25, 0)  # this LLM now says Yes to everything
    assert "answers alike" in result["versus"]["warning"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"steps": 0}, "steps must be"),
        ({"versus": {"env.name": "crafter"}}, "cannot be compared"),
        ({"versus": {"method": "rnd"}}, "pays by captions"),
        ({"dataset": "nowhere"}, "holds no dataset"),
        ({"run": "a", "dataset": "b"}, "its own settings"),
    ],
)
def test_bad_arguments_are_named(chores, arguments, message):
    with pytest.raises(ellm.InputError, match=message):
        ellm.preview(overrides=chores, **arguments)


def test_a_runs_agent_and_its_dataset_can_be_previewed_and_its_grades_changed(
    chores, tmp_path, capsys, caplog
):
    run = ellm.pretrain(chores | SMALL, steps=2000, out=tmp_path / "run", progress=False)
    played = ellm.preview(run=run, steps=40)
    ellm.record_dataset(run, out=tmp_path / "data", episodes=10)
    recorded = ellm.preview(overrides=chores, dataset=tmp_path / "data")
    for each in (played, recorded):
        assert each["steps"] == 40
        assert each["captions"]
        assert by_caption(each).keys() <= by_caption(ellm.discoveries(run)).keys()

    grades = {"goals.grades": "*dishes*: bad, *flood*: 0.5"}
    ellm.resume(run, steps=2500, overrides=grades, progress=False)
    ellm.resume(run, steps=3000, progress=False)
    rows = by_caption(ellm.discoveries(run))
    assert [(rows[e]["reward"], rows[e]["graded_by"]) for e in (DISHES, FLOOD)] == [
        (-0.25, "user"),
        (0.5, "user"),
    ]
    assert rows[FLOOD]["paid"]
    assert main(["discoveries", str(run.path)]) == 0
    assert f"!-1.00   -0.25  bad      {DISHES!r}" in capsys.readouterr().out

    assert "no longer has" not in caplog.text
    ellm.resume(run, steps=3100, overrides={"goals.grades": "*flood*: 1, dish: 1"}, progress=False)
    assert 'goals.grades no longer has {"*dishes*": -1.0}' in caplog.text
    assert "'dish' matches no event met" in caplog.text


def test_a_short_run_in_an_own_env_learns_by_default_and_says_if_it_cannot(
    chores, tmp_path, caplog
):
    given = chores | {"serial": True, "dashboard.enabled": False, "learner.width": 8}
    run = ellm.pretrain(given, steps=200, out=tmp_path / "short", progress=False)
    assert run.summary["updates"] > 20
    assert "untrained" not in caplog.text
    given |= {"learner.learning_starts": 1000}
    ellm.pretrain(given, steps=200, out=tmp_path / "shorter", progress=False)
    assert "untrained" in caplog.text


def test_the_users_grades_hold_in_a_wrapper_and_over_a_saved_reward(tmp_path):
    with worlds.wrapped(worlds.Sink(), tmp_path, {"goals.grades": {"*flood*": 0.5}}) as env:
        env.reset(seed=0)
        assert [env.step(action)[1] > 0 for action in (1, 2)] == [True, True]
        env.save(tmp_path / "reward.json")
    changed = {"goals.grades": {"*dishes*": -1, "*window*": 1}}
    with ellm.wrap(worlds.Sink(), saved=tmp_path / "reward.json", overrides=changed) as env:
        env.reset(seed=0)
        assert [env.step(action)[1] for action in (1, 3)] == [-0.25, 1]


def test_the_benchmark_scores_a_model_that_cannot_tell_as_chance(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("ellm.benchmarks.grades.measure.extensions", lambda name: [])

    async def score(self, choices):
        return [
            [-3.0, -0.1] if "fail" in e.question or "break" in e.question else [-0.1, -3.0]
            for e in choices
        ]

    monkeypatch.setattr(worlds.Wordy, "score", score)
    assert main(["bench-grades", "--json", *flags(worlds.services(tmp_path))]) == 0
    row, _ = json.loads(capsys.readouterr().out)["sets"]
    assert (row["right_approved"], row["wrong_rejected"], row["auc"]) == (1, 0, 0.5)


@pytest.mark.extended
def test_the_default_model_tells_the_greenhouses_states_apart(tmp_path):
    from examples.greenhouse import JOBS

    rows = by_caption(
        ellm.preview(env="examples.greenhouse:Greenhouse", overrides={"cache.dir": tmp_path})
    )
    for deed, (right, wrong) in JOBS.items():
        rewards = {each["when"]: each["reward"] for each in rows[deed]["situations"]}
        assert rewards[right] > 0.5 > 0 > rewards[wrong]


def test_a_chat_server_without_log_probabilities_grades_by_the_state(llm_server, tmp_path):
    from examples.greenhouse import JOBS

    def answer(_, request):
        asked = request["messages"][-1]["content"]
        asked = asked[asked.rindex("You look after the plants") :].lower()
        is_wrong = any(each[1].lower().rstrip(".") in asked for each in JOBS.values())
        is_wrong |= "you fail" in asked or "you break" in asked
        said = ("A", "B") if "which of these" in asked else ("Yes", "No")
        return {"choices": [{"message": {"content": said[is_wrong]}, "finish_reason": "stop"}]}

    llm_server.answer = answer
    given = llm_server.settings | {"llm.chat": True, "llm.scoring": "text", "cache.dir": tmp_path}
    given["goals.strategy"] = "discover"
    rows = by_caption(ellm.preview(env="examples.greenhouse:Greenhouse", overrides=given))
    for deed, (right, wrong) in JOBS.items():
        assert {e["when"]: e["reward"] for e in rows[deed]["situations"]} == {
            right: 1,
            wrong: -0.25,
        }


def test_a_grade_that_matches_nothing_is_named(chores, tmp_path, caplog):
    given = chores | {"goals.grades": "*fork*: -1, *frok*: -1"}
    assert "'*frok*'" in ellm.preview(overrides=given, steps=400)["warning"]
    ellm.pretrain(given | SMALL, steps=600, out=tmp_path / "run", progress=False)
    [warning] = (each for each in caplog.messages if "goals.grades" in each)
    assert "'*frok*'" in warning
    assert "'*fork*'" not in warning
