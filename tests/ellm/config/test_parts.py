"""Plug-ins: naming them, giving them options, and what is said when they are wrong."""

import json

import numpy as np
import pytest
import torch

import ellm
from actors.envs.registry import load_environment
from actors.envs.settings import TASK, EnvSettings
from actors.goals.methods import METHOD
from ellm.cli import main
from ellm.cluster.connection import user_modules
from ellm.config.fields import PARTS
from learner.checkpoint import load_checkpoint
from tests.helpers.servers import ROOT
from tests.helpers.toys import Cart

HERE = f"{__name__}:"


class Wishes(ellm.GoalSource):
    width = 2

    def goals(self, indices):
        return [[self.options.goal]] * len(indices)


class Wishful(ellm.Method):
    goals = Wishes

    class Options(ellm.Options):
        goal: str = "move up"
        times: int = 1

    def reward(self, step):
        return self.options.times * step.goal_rewards


class Tenfold(ellm.Bonus):
    class Options(ellm.Options):
        times: int = 10

    def forward(self, steps):
        return torch.full(steps.actions.shape, 1 / (self.options.times - 10))


class Curious(ellm.Method):
    goals, bonus = None, HERE + "Tenfold"


class Listing(ellm.Method):
    class Options(ellm.Options):
        sizes: tuple[int, ...] = ()

    def rewards(self, step):
        return step.goal_rewards


class Unbounded(ellm.Method):
    class Options(ellm.Options):
        cap: float = float("inf")


class Plain(ellm.Method):
    class Options:
        weight = 1


class Blocking(ellm.Backend):
    def score(self, choices):
        return []


class Doubting(ellm.Strategy):
    def queries(self, caption):
        return [ellm.YesNo("", caption, [" Yes", " No"])]


class Reading(ellm.Bonus):
    def forward(self, steps):
        return steps.states["caption"][1:].abs().mean(-1)


class Unpaying(ellm.Method):
    goals = None

    def reward(self, step):
        return 1.0


class Unasking(ellm.Strategy):
    def queries(self, caption):
        return [caption]


class Unfinished(ellm.Strategy):
    pass


class Flat(ellm.Matcher):
    def scores(self, captions, goals):
        return [1.0] * len(captions)


class Exact(ellm.Matcher):
    def scores(self, captions, goals):
        return np.equal.outer(captions, goals)


class Mute(ellm.Backend):
    pass


class Untrained(ellm.Bonus):
    def __init__(self, settings, spec):
        super().__init__(settings, spec)
        self.layer = spec.encoder()

    def forward(self, steps):
        return torch.ones(steps.actions.shape)


class Narrow(ellm.Network):
    def forward(self, inputs):
        return inputs["matches"][:, :2]


class Crashing(ellm.Network):
    def forward(self, inputs):
        return inputs["image"]


class Misspelled(ellm.Task):
    subgoals = ("chop trees",)


class Sized(Cart):
    class Options(ellm.Options):
        steps: int = 5

    def __init__(self, settings):
        self.max_steps = self.options.steps
        super().__init__(settings)


class WithItsOwnOptions(Cart):
    options = "for reset"


@pytest.mark.parametrize("kind", PARTS, ids=lambda kind: kind.setting)
@pytest.mark.parametrize(
    ("name", "problem"),
    [("absent:Part", "cannot import absent:Part"), ("os:getcwd", "is not a subclass of ellm.")],
)
def test_a_name_that_is_no_part_exits_with_2(kind, name, problem, tmp_path, capsys):
    given = ["--set", f"{kind.setting}={name}"]
    commands = [["check"]] + [["pretrain", "--out", str(tmp_path / "run")]] * (kind is not TASK)
    for command in commands:
        assert main([*command, *given]) == 2
        assert problem in (error := capsys.readouterr().err)
        assert error.startswith(f"error: {kind.setting}: ")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("kind", PARTS, ids=lambda kind: kind.setting)
def test_every_built_in_part_has_the_public_interface(kind):
    public = getattr(ellm, kind.base.partition(":")[2])
    assert all(issubclass(kind.load(name), public) for name, e in kind.built_in.items() if e)


@pytest.mark.parametrize(
    ("setting", "name", "problem"),
    [
        ("method", "Unpaying", r"reward\(\) must give 4 finite numbers"),
        ("method", "Unbounded", "cap: should be a valid number"),
        ("method", "Plain", "must be a subclass of ellm.Options"),
        ("llm.backend", "Blocking", "with `async def`"),
        ("goals.strategy", "Doubting", "a YesNo names no goal"),
        ("goals.strategy", "Unasking", r"queries\(\) must give"),
        ("goals.strategy", "Unfinished", "lacks queries"),
        ("reward.matcher", "Flat", r"scores\(\) must give finite numbers as"),
        ("llm.backend", "Mute", r"has no score\(\)"),
        ("bonus.name", "Untrained", r"needs a loss\(\)"),
        ("learner.network", "Narrow", r"must give \(8, 139\)"),
        ("learner.network", "Crashing", r"KeyError: 'image' \(in forward, .*test_parts.py, line"),
        ("transfer.task", "Misspelled", "'chop trees' is not among"),
    ],
)
def test_the_check_names_what_is_wrong_with_a_part(setting, name, problem):
    with pytest.raises(ellm.InputError, match=f"^{setting}: .*{problem}"):
        ellm.check_environment(overrides={setting: HERE + name}, steps=50)


def test_options_are_read_as_people_type_them(tmp_path, capsys):
    text = f"method: {HERE}Wishful\r\nMethod-Options:\r\n  Times: 5k\r\n"
    (tmp_path / "c.yaml").write_text(text, "utf-8-sig")
    assert main(["config", str(tmp_path / "c.yaml"), "--set", "method_options.goal=sleep"]) == 0
    assert json.loads(capsys.readouterr().out)["method_options"] == {"goal": "sleep", "times": 5000}
    assert ellm.load_settings(tmp_path / "c.yaml", overrides={"method": "rnd"}).method_options == {}
    assert len({ellm.load_settings(tmp_path / "c.yaml") for _ in range(2)}) == 1


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ({"method_options.time": 1}, "time: unknown key; the keys are goal, times"),
        ({"method_options.times": "often"}, "method_options: times: should be a valid integer"),
        ({"method_options": 3}, "this is a section"),
        ({"learner.options.blocks": 3}, "only a learner.network of your own"),
        ({"method": "Wishful"}, "should be 'ellm', .* or module:Class"),
    ],
)
def test_a_wrong_option_is_named(given, problem):
    with pytest.raises(ellm.InputError, match=problem):
        ellm.check_environment(overrides={"method": HERE + "Wishful"} | given)


def test_an_environment_gets_its_options_and_keeps_an_attribute_of_that_name():
    sized = EnvSettings(name=HERE + "Sized", options={"steps": "7"})
    assert load_environment(sized).max_steps == 7
    assert load_environment(EnvSettings(name=HERE + "WithItsOwnOptions")).options == "for reset"


@pytest.mark.extended
def test_a_sweep_varies_a_parts_options_and_is_reported_without_its_code(tmp_path):
    settings = {"steps": 1100, "eval.episodes": 1, "policy.goal_matches": False}
    settings |= {"reward.rarity": 0, "reward.repeats": 0}  # so that a goal pays exactly 1
    grid = {
        "preset": "smoke",
        "methods": [HERE + "Wishful"],
        "vary": {"method_options.times": [2, 3]},
    }
    runs = ellm.sweep(
        grid,
        overrides=settings | {"reward.matcher": HERE + "Exact"},
        out=tmp_path / "runs",
        parallel=1,
    )
    paid = [load_checkpoint(run.path / "checkpoints").arrays["replay"]["rewards"] for run in runs]
    assert [set(each) for each in paid] == [{0, 2}, {0, 3}]
    for run in runs:
        config = run.path / "config.json"
        config.write_text(config.read_text().replace(__name__, "gone"))
    ellm.report(tmp_path / "runs", out=tmp_path / "report")
    assert (tmp_path / "report" / "scores.csv").read_text().count("method_options.times") == 2


def test_every_parts_module_is_sent_to_a_cluster():
    given = {"learner.network": HERE + "Narrow", "goals.filter": "json:loads"}
    assert user_modules(ellm.load_settings(overrides=given)) == ["tests", "json"]


def test_so_is_a_module_that_one_imports_from_the_working_folder(monkeypatch):
    monkeypatch.chdir(ROOT / "examples")
    settings = ellm.load_settings(overrides={"env.name": "own_vector_env:VectorPicnic"})
    assert {"own_vector_env", "picnic"} <= {*user_modules(settings)}


def test_a_methods_own_bonus_is_tried_and_takes_options():
    given = {"method": HERE + "Curious"}
    with pytest.raises(ellm.InputError, match=r"bonus\.name: ZeroDivisionError"):
        ellm.check_environment(overrides=given, steps=5)
    assert ellm.check_environment(overrides=given | {"bonus.options.times": 11}, steps=5)["parts"]


@pytest.mark.parametrize("text", ["3,4", "[3, 4]", '["3","4"]', "(3, 4,)"])
def test_a_list_can_be_typed_as_an_option(text):
    assert METHOD.read_options(HERE + "Listing", {"sizes": text}).sizes == (3, 4)


def test_the_check_warns_of_a_misspelled_method_and_gives_a_bonus_its_captions():
    given = {"method": HERE + "Listing", "bonus.name": HERE + "Reading", "bonus.captions": True}
    warnings = ellm.check_environment(overrides=given, steps=500)["warnings"]
    assert warnings == ["Listing.rewards is not in the interface; did you mean reward?"]


def test_flags_may_be_numbers():
    step = ellm.Transitions(np.array(["", "dig"]), [0, 1], np.zeros(2))
    assert np.arange(2)[step.terminated | step.truncated].tolist() == [1]
