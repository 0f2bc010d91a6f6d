"""Learning every order from every transition, practising them, and keeping them downstream."""

import copy
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from actors.fragment import Kind, Rows
from actors.goals.episode import Payment
from actors.policy.stuck import LoopBreaker
from actors.rollout import Rollout
from learner.checkpoint import load_checkpoint, save_checkpoint
from learner.dqn.frozen import FrozenPolicy
from learner.dqn.loss import dqn_loss, dqn_targets
from learner.dqn.network import NetworkSpec
from learner.dqn.orders.learning import order_columns, with_practice
from learner.dqn.orders.practice import NO_DEED, Practice
from learner.replay.buffer import Replay
from learner.settings import LearnerSettings
from tests.helpers.loops import spec, trained

LEFT, RIGHT, TAKE, OPEN = range(4)
KEY, DOOR, NEVER = range(3)
CELLS, GAMMA = 5, 0.9
CORRIDOR = NetworkSpec(4, [CELLS, 2], caption_actions=[TAKE, OPEN, None], width=32, orders=3)
PRACTISING = spec("oracle")


def corridor(cell, has_key, action):
    """The key is at the left end, and the door at the right."""
    if action in (LEFT, RIGHT):
        return min(max(cell + 2 * action - 1, 0), CELLS - 1), has_key, NO_DEED
    if action == TAKE and cell == 0 and not has_key:
        return cell, 1, KEY
    return cell, has_key, DOOR if action == OPEN and cell == CELLS - 1 and has_key else NO_DEED


def told(flag, *states):
    flags = torch.eye(3)[[flag] * len(states)]
    return {"observations": torch.tensor(states), "matches": flags, "orders": flags}


@pytest.fixture(scope="module", params=[True, False], ids=["double", "single"])
def follower(request):
    """It has seen each transition, and no reward."""
    torch.manual_seed(0)
    online = CORRIDOR.build()
    online.orders.add([DOOR, KEY])
    target, adam = copy.deepcopy(online), torch.optim.Adam(online.parameters(), 3e-3)
    steps = torch.tensor([(*e, *corridor(*e)) for e in np.ndindex(CELLS, 2, 4)])
    states = {"observations": steps[:, :2], "matches": torch.zeros(len(steps), 3)}
    nothing, discounts = torch.zeros(len(steps)), torch.full([len(steps)], GAMMA)
    batch = {"obs": states, "new_obs": states | {"observations": steps[:, 3:5]}}
    batch |= {"actions": steps[:, 2], "weights": 1, "rewards": nothing, "discounts": discounts}
    batch |= {"deeds": steps[:, 5:], "deed_discounts": torch.ones(len(steps), 1)}
    batch["order_discounts"] = discounts
    for update in range(600):
        adam.zero_grad()
        dqn_loss(online, target, batch, gap=0.5, double=request.param)["loss"].backward()
        adam.step()
        if update % 20 == 0:
            target.load_state_dict(online.state_dict())
    return online.requires_grad_(False)


def test_an_order_leads_through_what_it_needs_first_and_is_valued_by_its_steps(follower):
    state, deeds = (3, 0), []
    value = follower(told(DOOR, state)).max()
    while DOOR not in deeds and len(deeds) < 20:
        *state, deed = corridor(*state, int(follower(told(DOOR, state)).argmax()))
        deeds.append(deed)
    assert deeds == [*[NO_DEED] * 3, KEY, *[NO_DEED] * 4, DOOR]
    assert value == pytest.approx(GAMMA**8, abs=0.06)


def test_without_a_head_an_order_is_an_ordinary_goal(follower):
    inputs = told(NEVER, (2, 0))
    plain = {name: inputs[name] for name in ("observations", "matches")}
    torch.testing.assert_close(follower(inputs), follower(plain))


@pytest.mark.parametrize("double", [True, False])
def test_a_new_order_has_the_right_targets_before_the_target_network_is_copied(double):
    online = CORRIDOR.build()
    target = copy.deepcopy(online)
    online.orders.add([KEY])
    states = {"observations": torch.zeros(2, 2, dtype=torch.long), "matches": torch.zeros(2, 3)}
    batch = {"new_obs": states, "rewards": 0, "discounts": 0, "deed_discounts": 1.0}
    batch |= {"deeds": torch.tensor([[KEY], [NO_DEED]]), "order_discounts": 0}
    assert dqn_targets(online, target, batch, 0, double)["side"]["orders"][0].tolist() == [1, 0]


def test_heads_keep_their_goals_and_say_which_found_no_room():
    heads = replace(CORRIDOR, orders=2).build().orders
    assert [heads.add([2]), heads.add([]), heads.add([0, 1, 2])] == [[], [], [1]]
    assert heads.flags.tolist() == [2, 0]


def test_an_instructed_agent_starts_as_the_pretrained_one_and_can_learn_otherwise(follower):
    network = replace(CORRIDOR, instructed="orders").build()
    network.start_from(follower.state_dict())
    ordered = told(DOOR, *np.ndindex(CELLS, 2))
    inputs = {name: ordered[name] for name in ("observations", "matches")}
    own_way = follower(ordered).argmax(1)
    assert network(inputs).argmax(1).tolist() == own_way.tolist()

    target, adam = copy.deepcopy(network), torch.optim.Adam(network.parameters(), 3e-3)
    batch = {"obs": {name: each.repeat_interleave(4, 0) for name, each in inputs.items()}}
    actions, rewards = torch.arange(4).repeat(len(own_way)), torch.zeros(4 * len(own_way))
    rewards[4 * 5 + TAKE], own_way[5] = 1, TAKE
    batch |= {"new_obs": batch["obs"], "actions": actions, "rewards": rewards}
    for _ in range(150):
        adam.zero_grad()
        dqn_loss(network, target, batch | {"discounts": 0, "weights": 1}, 0)["loss"].backward()
        adam.step()
    assert network(inputs).argmax(1).tolist() == own_way.tolist()
    torch.testing.assert_close(network.pretrained.state_dict(), follower.state_dict())


@pytest.mark.parametrize("seed", range(3))
def test_only_paid_goals_are_practised_and_none_that_the_episode_has_achieved(seed):
    rng, envs = np.random.default_rng(seed), np.arange(16)
    source = SimpleNamespace(envs=SimpleNamespace(count=16), flag_of=int)
    practice, paid, ordered = Practice(source, rng, share=1, flag_count=4), set(), 0
    achieved = [set() for _ in envs]
    for _ in range(400):
        orders = practice.inputs(envs).get("orders")
        for env, flag in np.argwhere(orders) if orders is not None else ():
            assert flag in paid - achieved[env]
            ordered += 1
        flags = np.where(rng.random(16) < 0.03, rng.integers(4, size=16), NO_DEED)
        pays = (flags > 0) & (rng.random(16) < 0.5)
        paid |= {*flags[pays]}
        captions = [str(each) if each >= 0 else "" for each in flags]
        deeds = practice.note(envs, None, captions, [Payment(0, "it" * e) for e in pays.tolist()])
        assert deeds.tolist() == [each if each in paid else NO_DEED for each in flags]
        practice.start_episodes(over := envs[rng.random(16) < 0.01].tolist())
        achieved = [set() if e in over else achieved[e] | {deeds[e]} for e in envs]
    assert ordered > 500


def test_evaluation_gives_no_orders():
    practising, seed = (
        with_practice(PRACTISING, LearnerSettings(orders=8)),
        np.random.SeedSequence(0),
    )
    assert Rollout(practising, None, 2, seed).actor.explorers
    assert not Rollout(practising, None, 2, seed, unseen_worlds=True).actor.explorers


def test_the_deeds_of_n_steps_end_with_their_episode():
    replay, none = Replay(8, 3, GAMMA, 0), np.zeros((5, 0), np.int32)
    kinds = np.array([Kind.STEP, Kind.STEP, Kind.TERMINAL, Kind.STEP, Kind.FINAL])
    zeros, deeds = np.zeros(5, int), np.array([NO_DEED, 7, 3, NO_DEED, NO_DEED])
    replay.add(0, Rows(zeros, np.arange(5)[:, None], none, none, zeros, zeros, kinds, deeds))
    found = order_columns(GAMMA, replay, SimpleNamespace(slots=np.arange(4), discounts=np.ones(4)))
    assert found["deeds"][0].tolist() == [NO_DEED, 7, 3]
    assert found["deeds"][1, :2].tolist() == [7, 3]
    expected = [[1, GAMMA, GAMMA**2], [1, GAMMA, 0], [1, 0, 0], [1, 0, 0]]
    np.testing.assert_allclose(found["deed_discounts"], expected, rtol=1e-6)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_policy_that_sees_the_same_again_tries_something_else(sign):
    values = torch.tensor([[0.5, 0.4, 0.001]]) ** sign * sign
    breaker = LoopBreaker(lambda inputs: values)
    assert [int(breaker(told(DOOR, (0, 0))).argmax()) for _ in range(3)] == [0, 1, 0]
    assert torch.equal(breaker(told(DOOR, (1, 0))), values)
    assert torch.equal(breaker(told(KEY, (0, 0))), values)


def test_a_trainer_gives_heads_to_paid_goals_and_a_checkpoint_keeps_them(tmp_path):
    first, second = (
        trained(steps, rollout=PRACTISING, orders=8, epsilon_orders=0.5) for steps in (900, 0)
    )
    flags = FrozenPolicy.from_checkpoint(first.weights()).weights["orders.flags"]
    deeds = {first.plan.rollout.create_envs(1, pays=False).deeds[e] for e in flags if e >= 0}
    assert "chop grass" in deeds
    assert not any(each.startswith("move") for each in deeds)
    save_checkpoint(tmp_path, 900, first.checkpoint())
    second.restore(load_checkpoint(tmp_path))
    for trainer in (first, second):
        trainer.learner.learn(trainer.memory.batch(32, trainer._rng)[0])
    np.testing.assert_equal(vars(second.checkpoint()), vars(first.checkpoint()))


def test_an_instructed_agent_learns_the_tasks_own_values_even_without_double_dqn():
    trainer = trained(100, rollout=spec("oracle", instructed=True), double=False)
    batch, _ = trainer.memory.batch(64, np.random.default_rng(0))
    actions = torch.tensor(batch["actions"]).long()
    own = trainer.learner._q.online.task.value_of(batch["obs"], actions).detach().numpy()
    trainer.learner._q.target.task.clear_values()
    assert trainer.learner.learn(batch) == pytest.approx(batch["rewards"] - own, abs=1e-5)
