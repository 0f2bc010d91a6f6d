import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.nn.functional import huber_loss, one_hot

from ellm_common.errors import InputError
from learner.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from learner.dqn.averaging import RECENCY
from learner.dqn.encoders import OneHotLinear
from learner.dqn.frozen import FrozenPolicy
from learner.dqn.network import NetworkSpec
from learner.settings import LearnerSettings
from tests.helpers.loops import trained


def test_the_sparse_layer_is_a_linear_layer_on_one_hots():
    layer, symbols = (
        OneHotLinear([3, 300, 2], 5),
        torch.tensor([[0, 255, 1], [2, 255, 0]], dtype=torch.uint8),
    )
    codes = torch.cat([one_hot(symbols[:, i].long(), n) for i, n in enumerate([3, 300, 2])], 1)
    outputs = [layer(symbols), codes.float() @ layer.weight]
    gradients = [torch.autograd.grad(each.square().sum(), layer.weight)[0] for each in outputs]
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("caption_actions", [[0, 1, 2], [2, None, 2]])
def test_a_matching_goal_adds_to_the_value_of_its_own_action_alone(caption_actions):
    spec = NetworkSpec(3, [2], caption_actions=caption_actions, width=8, text_width=4)
    network = spec.build().requires_grad_(False)
    network.texts["matches"].weight.zero_()
    inputs = {"observations": torch.ones(4, 1, dtype=torch.uint8), "matches": torch.eye(4, 3)}
    values = network(inputs)
    changed = ((values[:3] - values[3]).abs() > 1e-6).tolist()
    assert changed == [[action == each for action in range(3)] for each in caption_actions]
    actions = torch.tensor([2, 1, 0, 2])
    torch.testing.assert_close(network.value_of(inputs, actions), values[range(4), actions])


def test_the_loss_is_double_dqn():
    trainer = trained(600, lr=0.01)
    columns, _ = trainer.memory.batch(64, np.random.default_rng(0))
    module = trainer.learner._q
    with torch.no_grad():
        chosen = module.online(columns["new_obs"]).argmax(1)
        values = module.target(columns["new_obs"])
        assert (chosen != values.argmax(1)).any()
        target = (
            torch.tensor(columns["rewards"])
            + torch.tensor(columns["discounts"]) * values[range(64), chosen]
        )
        q = module.online(columns["obs"])[range(64), columns["actions"]]
        expected = (
            huber_loss(q, target, reduction="none") * torch.tensor(columns["weights"])
        ).mean()
    errors = trainer.learner.learn(columns)
    assert trainer.learner.latest()["loss"] == pytest.approx(expected.item(), rel=1e-4)
    np.testing.assert_allclose(errors, target - q, atol=1e-4)


@pytest.mark.parametrize(("target_every", "just_copied"), [(25, True), (30, False)])
def test_updates_follow_steps_and_the_target_follows_updates(target_every, just_copied):
    trainer = trained(500, target_every=target_every)
    assert (trainer.progress.steps, trainer.progress.updates) == (500, (500 - 100) * 4 // 32)
    arrays = trainer.checkpoint().arrays["learner"]
    assert (arrays["online.hidden.weight"] == arrays["target.hidden.weight"]).all() == just_copied


def test_an_agent_has_the_running_average_of_the_weights_and_an_actor_the_latest():
    trainer, name = trained(500, lr=0.01), "hidden.weight"
    before = FrozenPolicy.from_checkpoint(trainer.weights()).weights[name]
    trainer.learner.learn(trainer.memory.batch(32, np.random.default_rng(0))[0])
    latest = trainer.learner.policy_weights()[f"online.{name}"]
    wanted = before + (latest - before) * RECENCY / (RECENCY + trainer.progress.updates)
    assert abs(wanted - latest).max() > 0.01
    for stored in trainer.weights(), trainer.checkpoint():
        found = FrozenPolicy.from_checkpoint(stored).weights[name]
        np.testing.assert_allclose(found, wanted, atol=1e-6)


def test_a_checkpoint_without_an_average_starts_one_from_its_weights():
    arrays = trained(500, lr=0.01).learner.export()
    learner = trained(200).learner
    learner.restore({name: arrays[name] for name in arrays if not name.startswith("average.")})
    found = learner.agent_weights()
    np.testing.assert_equal(found, {name: arrays[name] for name in found})


def test_epsilon_falls_linearly_and_then_stays():
    settings = LearnerSettings(epsilon_final=0.05, epsilon_fraction=0.2)
    epsilons = [settings.epsilon(steps, 1000) for steps in (0, 100, 200, 900)]
    assert epsilons == pytest.approx([1, 0.525, 0.05, 0.05])


@pytest.mark.parametrize(
    ("total", "halfway"), [(10_000, 2000), (50_000, 10_000), (400_000, 10_000), (7 * 10**6, 10_000)]
)
def test_by_default_a_short_run_explores_for_as_long_as_a_long_one_if_it_can(total, halfway):
    assert LearnerSettings().epsilon(halfway, total) == pytest.approx(0.55)


@pytest.mark.parametrize("bonus", ["none", "noveld", "apt"])
def test_a_checkpoint_restores_everything(tmp_path, bonus):
    first, second = trained(1500, bonus=bonus), trained(0, seed=1, bonus=bonus)
    save_checkpoint(tmp_path, 1500, first.checkpoint())
    second.restore(load_checkpoint(tmp_path))
    for trainer in (first, second):  # one more update needs the optimiser, target, replay and texts
        batch, _ = trainer.memory.batch(32, trainer._rng)
        trainer.learner.learn(batch)
    np.testing.assert_equal(vars(second.checkpoint()), vars(first.checkpoint()))


def small(number):
    return Checkpoint({"number": number}, {"learner": {"x": np.full(100, number)}})


@pytest.mark.parametrize("name", ["manifest.json", "state.json", "learner.safetensors"])
@pytest.mark.parametrize(
    "damage", [lambda data: data[:-3], lambda data: data[:-4] + b"7" + data[-3:], None]
)
def test_a_damaged_checkpoint_is_passed_over(tmp_path, caplog, name, damage):
    for number in (1, 2, 3):
        save_checkpoint(tmp_path, number, small(number))
    assert len(list(tmp_path.iterdir())) == 2
    path = tmp_path / "step-000000000003" / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    assert load_checkpoint(tmp_path).state == {"number": 2}
    assert "damaged checkpoint" in caplog.text


def test_whoever_may_read_one_file_of_a_checkpoint_may_read_them_all(tmp_path):
    save_checkpoint(tmp_path, 1, small(1))
    assert len({path.stat().st_mode for path in tmp_path.glob("*/*")}) == 1


def test_a_failed_write_leaves_the_last_checkpoint(tmp_path, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    save_checkpoint(tmp_path, 1, small(1))
    monkeypatch.setattr("learner.checkpoint.save_file", full)
    with pytest.raises(OSError, match="No space"):
        save_checkpoint(tmp_path, 2, small(2))
    assert [path.name for path in tmp_path.iterdir()] == ["step-000000000001"]


def test_a_step_saved_again_is_never_without_a_checkpoint(tmp_path, monkeypatch):
    def die_before_the_last_rename(path, target, rename=Path.rename):
        if path.name == "partial":
            raise SystemExit
        rename(path, target)

    save_checkpoint(tmp_path, 1, small(1))
    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", die_before_the_last_rename)
        with pytest.raises(SystemExit):
            save_checkpoint(tmp_path, 1, small(2))
    assert load_checkpoint(tmp_path).state == {"number": 1}
    save_checkpoint(tmp_path, 1, small(3))
    assert (load_checkpoint(tmp_path).state, len(list(tmp_path.iterdir()))) == ({"number": 3}, 1)


def test_a_newer_format_and_no_checkpoint_are_explained(tmp_path):
    with pytest.raises(InputError, match="no intact checkpoint"):
        load_checkpoint(tmp_path)
    save_checkpoint(tmp_path, 1, small(1))
    (tmp_path / "step-000000000001" / "manifest.json").write_text(json.dumps({"version": 99}))
    with pytest.raises(InputError, match="newer"):
        load_checkpoint(tmp_path)


def test_a_backlog_of_updates_is_worked_off_before_the_run_is_done():
    trainer = trained(300, target_every=1, samples_per_insert=20)
    report = trainer.report()
    assert (report.done, report.progress.updates) == (True, (300 - 100) * 20 // 32)
    assert report.activity.actor_steps == {1: 300}
    assert report.activity.lags == [0, 17, 80]


@pytest.mark.parametrize("gap", [0, 0.5])
def test_without_double_dqn_each_network_makes_one_pass(gap):
    trainer = trained(600, lr=0.01, gap=gap, double=False)
    batch, _ = trainer.memory.batch(64, np.random.default_rng(0))
    module, passes = trainer.learner._q, []
    with torch.no_grad():
        now, later = module.online(batch["obs"]).numpy(), module.target(batch["new_obs"]).numpy()
    q = now[np.arange(64), batch["actions"]]
    expected = batch["rewards"] + batch["discounts"] * later.max(1) - gap * (now.max(1) - q) - q
    for name in ("online", "target"):
        getattr(module, name).symbols.register_forward_hook(lambda *_, e=name: passes.append(e))
    assert trainer.learner.learn(batch) == pytest.approx(expected, abs=1e-5)
    assert passes == ["target", "online"]


def test_advantage_learning_lowers_the_targets_of_actions_that_lag():
    plain, widened = (trained(100, gap=gap) for gap in (0, 0.5))
    batch, _ = plain.memory.batch(64, np.random.default_rng(0))
    values = plain.learner._q.target(batch["obs"]).numpy()
    lags = values.max(1) - values[np.arange(64), batch["actions"]]
    difference = plain.learner.learn(batch) - widened.learner.learn(batch)
    assert difference == pytest.approx(0.5 * lags, abs=1e-5)
    assert lags.max() > 0.1


def test_ignored_symbols_count_for_nothing_until_they_are_fine_tuned():
    blind, seeing = OneHotLinear([2, 3, 2], 4, ignored=[1]), OneHotLinear([2, 3, 2], 4)
    seeing.load_state_dict(blind.state_dict())
    symbols = torch.tensor([[1, 0, 1], [1, 2, 1]], dtype=torch.uint8)
    torch.testing.assert_close(blind(symbols), seeing(symbols))
    torch.testing.assert_close(*blind(symbols))
    for layer in (blind, seeing):
        layer(symbols).sum().backward()
    assert (bool(blind.weight.grad[2:5].any()), bool(seeing.weight.grad[2:5].any())) == (
        False,
        True,
    )


@pytest.mark.parametrize(("gap", "double"), [(0, True), (0.5, True), (0.5, False)])
def test_targets_from_a_second_thread_are_those_of_the_weights_before_the_update(gap, double):
    threaded, plain = (trained(300, gap=gap, double=double, lr=0.01) for _ in range(2))
    batches = [plain._draw()[0] for _ in range(2)]

    def late():
        time.sleep(0.2)
        return threaded.learner.with_targets(batches[1])

    with ThreadPoolExecutor(1) as thread:
        reader = thread.submit(late)
        errors = threaded.learner.learn(threaded.learner.with_targets(batches[0]), reader)
    expected = plain.learner.with_targets(batches[1])["targets"]
    torch.testing.assert_close(reader.result()["targets"], expected)
    np.testing.assert_array_equal(errors, plain.learner.learn(batches[0]))
