from collections import Counter

import pytest

import ellm
from ellm.cli import main
from ellm.config.fields import FIELDS, changed_keys
from ellm.envs.housekeep.api import TASKS
from tests.helpers.flats import episode, write_scene


def test_methods_seeds_and_settings_multiply(capsys):
    arguments = ["--methods", "ELLM, rnd", "--seeds", "0,1", "--vary", "learner.lr=1e-4,5e-4"]
    assert main(["sweep", *arguments, "--steps", "5k", "--dry-run"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert len(set(lines)) == 8
    assert lines[1].split() == ["5,000", "steps", "rnd_learner.lr=1e-4/seed-0"]


def test_the_housekeep_study_plans_every_method_on_every_task(tmp_path):
    scene = write_scene(tmp_path, *(episode(episode_id=each) for each in TASKS))
    overrides = {f"env.{key}": scene[key] for key in ("data_dir", "scene")}
    planned = ellm.plan_sweep("housekeep", overrides=overrides, seeds=[0])
    assert Counter(each.settings.env.episode for each in planned) == dict.fromkeys(TASKS, 7 + 4)


@pytest.mark.parametrize("study", ["ablations", "baselines", "transfer"])
def test_a_study_plans_and_shares_its_runs_with_the_others(study):
    planned = {trial.path: trial.settings for trial in ellm.plan_sweep(study)}
    for trial in ellm.plan_sweep("baselines"):
        assert planned.get(trial.path, trial.settings) == trial.settings
    assert planned["ellm/seed-2"].steps == 800_000


@pytest.mark.parametrize("method", ["ellm", "everything", "rnd", "noveld", "apt"])
def test_every_method_is_tuned_alike_on_a_seed_that_no_result_uses(method):
    planned = [e.settings for e in ellm.plan_sweep("tuning", overrides={"method": method})]
    assert [(e.method, e.seed, e.steps) for e in planned] == [(method, 100, 120_000)] * 8


def test_each_tuned_baseline_has_one_of_the_groups_that_were_tried():
    length = {"steps", "seed", "learner.epsilon_fraction", "output.label"}
    for tuned in (e.settings for e in ellm.plan_sweep("tuned-baselines", seeds=[0])):
        tried = [e.settings for e in ellm.plan_sweep("tuning", overrides={"method": tuned.method})]
        unused = set() if tuned.active_bonus.name != "none" else {"bonus.weight"}
        assert any({*changed_keys(tuned, e)} <= length | unused for e in tried), tuned.method
        assert tuned.learner.epsilon(30_000, tuned.steps) == pytest.approx(
            tuned.learner.model_copy(update={"epsilon_fraction": 0.4}).epsilon(30_000, 120_000)
        )


def test_the_study_of_best_takes_away_each_thing_that_the_preset_adds():
    full, *others = (trial.settings for trial in ellm.plan_sweep("best", seeds=[0]))
    preset = ellm.load_settings(preset="best")
    for steps in (0, 100_000, 2_000_000):
        expected = preset.learner.epsilon(steps, preset.steps)
        assert full.learner.epsilon(steps, full.steps) == pytest.approx(expected)
    removed = {key for each in others for key in changed_keys(each, full)}
    schedule = {"steps", "learner.epsilon_final", "learner.epsilon_fraction"}
    added = set(changed_keys(preset, ellm.Settings())) - schedule
    assert added - removed == set()
    for each in others:  # one thing at a time
        assert len({*changed_keys(each, full)} - {"output.label"}) == 1


def test_a_downstream_run_has_its_sources_settings_and_its_modes():
    changes = {"tasks": "Mine stone", "seeds": [4], "transfer_steps": "1k"}
    *_, guided, tuned, _, _, scratch = ellm.plan_sweep(
        "transfer", overrides={"learner.gamma": 0.9}, **changes
    )
    assert (guided.path, guided.source) == ("guided-ellm/mine_stone/seed-4", "ellm/seed-4")
    assert (scratch.settings.steps, scratch.settings.learner.gamma) == (1000, 0.9)
    assert tuned.settings.learner.epsilon_initial == 0.5


@pytest.mark.parametrize(("preset", "rate"), [("paper", 2e-5), ("default", 3.84e-4)])
def test_fine_tuning_slows_the_pretrained_learning_rate_as_the_paper_does(preset, rate):
    arms = {"tuned": {"from": "ellm", "mode": "finetune"}}
    _, tuned = ellm.plan_sweep(
        {"preset": preset, "transfer": {"tasks": "attack_cow", "arms": arms}}
    )
    assert tuned.settings.learner.lr == pytest.approx(rate)


def test_a_file_as_people_save_it_and_arguments_on_top(tmp_path):
    text = (
        "Seeds: 1, 2\r\n\r\nsettings:\r\n  learner: {lr: 1e-4}\r\n  steps: 5_000\r\nvariants:\r\n"
    )
    text += "  ../up: {actors.count: 2}\r\n  plain:\r\n"
    (tmp_path / "mine.yaml").write_text(text, encoding="utf-16")
    up, plain, *_ = ellm.plan_sweep(tmp_path / "mine.yaml", overrides={"learner.lr": 0.5})
    assert (up.path, up.settings.serial, plain.settings.serial) == ("up/seed-1", False, True)
    assert (plain.settings.steps, plain.settings.learner.lr) == (5000, 0.5)


@pytest.mark.parametrize(
    ("grid", "problem"),
    [
        ("baseline", "neither a file nor a study"),
        ({"steps": 5}, "go under `settings`"),
        ({"methods": "ellm,rdn"}, "rdn: method: should be"),
        ({"methods": []}, "methods"),
        ({"seeds": "1,1"}, "share the folder"),
        ({"seeds": "one"}, "seed"),
        ({"seeds": list(range(101)), "vary": {"steps": list(range(1, 101))}}, "at most 10,000"),
        ({"vary": {"learner.rate": [1]}}, "unknown setting"),
        ({"vary": {"seed": [1]}}, "varied by `seeds`"),
        ({"seeds": "0,1", "settings": {"seed": 7}}, "varied by `seeds`"),
        ({"methods": "ellm,rnd", "settings": {"method": "apt"}}, "varied by `methods`"),
        ({"settings": [{"steps": 5}]}, "settings: must be lines"),
        ({"transfer": ["mine_stone"]}, "transfer: must be lines"),
        ({"version": 2}, "version"),
        ({"transfer": {"arms": {"a": {"from": "rnd", "mode": "guided"}}}}, "not among"),
        ({"transfer": {"arms": {"a": {"from": "ellm", "mode": "tuned"}}}}, "transfer.mode"),
        ({"methods": "rnd", "settings": {"bonus.name": "apt"}}, "adds to a method with goals"),
    ],
    ids=range(17),
)
def test_a_mistake_is_named_before_anything_runs(tmp_path, grid, problem):
    with pytest.raises(ellm.InputError, match=problem):
        ellm.sweep(grid, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_an_override_fixes_what_the_grid_varies_and_null_is_a_value():
    grid = {"vary": {"learner.lr": [1, 2], "goals.calibration": "null, 1"}}
    grid["settings"] = {"goals.strategy": "closed"}
    planned = [trial.settings for trial in ellm.plan_sweep(grid, overrides={"learner.lr": 3})]
    assert [(each.learner.lr, each.goals.calibration) for each in planned] == [(3, None), (3, 1)]


@pytest.mark.parametrize("key", [key for key in FIELDS if key.endswith(".gpus")])
def test_a_run_that_wants_a_gpu_is_not_serial(key):
    [trial] = ellm.plan_sweep(overrides={key: 0.5, "captioner.model": "folder"})
    assert not trial.settings.serial


def test_an_empty_file_is_no_sweep(tmp_path):
    (tmp_path / "grid.yaml").touch()
    with pytest.raises(ellm.InputError, match="must describe a sweep"):
        ellm.plan_sweep(tmp_path / "grid.yaml")


def test_each_environment_has_its_own_folder_and_settings_and_all_go_seed_by_seed():
    grid = {"seeds": [5, 1], "methods": ["random"], "settings": {"steps": 9, "eval.episodes": 3}}
    grid["environments"] = {"a": {"settings": {"steps": 7}}, "b c": {"preset": "quick"}}
    found = [(e.path, e.settings.steps, e.settings.actors.envs) for e in ellm.plan_sweep(grid)]
    assert found[:2] == [("a/random/seed-5", 7, 64), ("b_c/random/seed-5", 9, 32)]
    assert {each.settings.steps for each in ellm.plan_sweep(grid, steps=4)} == {4}
    assert ellm.plan_sweep(grid)[1].settings.output.environment == "b c"
    with pytest.raises(ellm.InputError, match="environments: each must be a name"):
        ellm.plan_sweep({"environments": ["twc"]})
