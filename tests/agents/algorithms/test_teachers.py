"""Imitation, regret and dead ends: what each loss measures, and what training with it learns."""

from functools import partial

import numpy as np
import pytest

from solitaire_agents import evaluate, load_agent, train
from solitaire_agents.search.agent import shipped_value_network
from solitaire_agents.search.turns import TurnSearch
from solitaire_env import Encoding, GameBatch, Rules
from solitaire_env.game import state_of

pytest.importorskip("sb3_contrib")

import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from solitaire_agents.algorithms.teachers import dead_end_loss, draw_regret_loss, regret_loss

FORTRESS, MARIE_ROSE = map(Rules.named, ("fortress-of-mercy", "marie-rose"))
TINY = {"width": 12, "rounds": 2, "envs": 32, "batch": 32, "sample_share": 1}
FIRST_MERCI = 232


def graph_run(rules, folder, steps, **changes):
    return train(rules, policy="graph", steps=steps, out=folder, hyperparameters=TINY | changes)


def gradient_step(loss, games, masks, **labels):
    """How descending a loss moves the logits of a policy that is uniform over `masks`."""
    arrays = games.observe("graph") | {"flat": games.observe()} | labels
    seen = {key: torch.tensor(array) for key, array in arrays.items()}
    logits, masks = torch.zeros(masks.shape, requires_grad=True), torch.tensor(masks)
    loss(seen, masks, logits.masked_fill(~masks, -1e9).log_softmax(1)).mean().backward()
    return -logits.grad.numpy()


@pytest.mark.parametrize(("game", "head_start"), [("fortress-of-mercy", 16), ("marie-rose", 0)])
@pytest.mark.heavy
def test_dagger_learns_the_teachers_moves_and_the_card_says_so(tmp_path, game, head_start):
    rules = Rules.named(game, head_start=head_start)
    untrained = graph_run(rules, tmp_path / "untrained", 1, learning_rate=0)
    run = graph_run(rules, tmp_path / "run", 3584, teacher="search", teacher_width=20)
    assert load_agent(run).card["began_by_imitation"]
    before, after = (evaluate(rules, agent, "10000:10040") for agent in (untrained, run))
    assert after.mean_cards_home > before.mean_cards_home + 4


def test_the_regret_loss_favours_the_move_that_the_search_values_most():
    encoding, search = Encoding(MARIE_ROSE), TurnSearch(shipped_value_network(MARIE_ROSE), 30)
    games = GameBatch.from_deals(MARIE_ROSE, range(10_000, 10_064))
    games.rollout(0, max_steps=40)
    masks = (games.masks() > 0) & (games.masks().cumsum(1) <= 4)
    steps, compared = gradient_step(partial(regret_loss, encoding, search), games, masks), 0
    for row, step in enumerate(steps):
        actions = np.flatnonzero(masks[row])
        values = search.action_values(encoding, state_of(games.game(row)), actions.tolist())
        if np.ptp(values) > 0.01:
            assert step[actions[np.argmax(values)]] > 0 > step[actions[np.argmin(values)]]
            compared += 1
    assert compared > 10


def test_the_draw_regret_loss_moves_the_draw_by_what_the_waste_would_gain():
    encoding, search = Encoding(MARIE_ROSE), TurnSearch(shipped_value_network(MARIE_ROSE), 100)
    games = GameBatch.from_deals(MARIE_ROSE, range(10_000, 10_128))
    games.rollout(0, max_steps=40)
    loss = partial(draw_regret_loss, encoding, search)
    steps = gradient_step(loss, games, games.masks() > 0, label=np.zeros(len(games), int))
    gains = np.array([search.gain_from_waste(state_of(games.game(row))) for row in range(128)])
    assert set(np.sign(gains)) == {-1, 0, 1}
    assert (np.sign(steps[:, 0]) == -np.sign(gains)).all()


@pytest.mark.heavy
def test_a_policy_draws_sooner_for_a_teacher_that_postpones(tmp_path):
    games = GameBatch.from_deals(MARIE_ROSE, range(10_000, 10_064))

    def chance_of_a_draw(postpones):
        options = {"teacher": "search", "teacher_width": 20, "teacher_postpones": postpones}
        agent = load_agent(graph_run(MARIE_ROSE, tmp_path / str(postpones), 1024, **options))
        return agent.policy_and_value(MARIE_ROSE)(games.observe("graph"), games.masks())[0][:, 0]

    assert chance_of_a_draw(True).mean() > chance_of_a_draw(False).mean() + 0.04


@pytest.mark.heavy
def test_regret_rollouts_change_what_the_policy_learns(tmp_path):
    options = {"teacher": "search", "teacher_width": 20, "envs": 4, "regret": 50}
    plain, again, ahead = (
        load_agent(graph_run(MARIE_ROSE, tmp_path / name, 128, regret_rollouts=count, **options))
        for name, count in (("plain", 0), ("again", 0), ("ahead", 2))
    )
    key = "score.weight"
    assert (plain.networks[0].weights.arrays[key] == again.networks[0].weights.arrays[key]).all()
    assert (plain.networks[0].weights.arrays[key] != ahead.networks[0].weights.arrays[key]).any()


def dead_ends_among(games, asked):
    rows, actions = asked.nonzero()
    children, dead = games[rows], np.zeros_like(asked)
    children.step(actions)
    dead[asked] = children.dead_ends()
    return dead


def test_the_dead_end_loss_lowers_dead_ends_and_raises_the_other_moves():
    rules = FORTRESS.replace(head_start=8)
    games = GameBatch.from_deals(rules, range(10_000, 10_020))
    mercis = (games.masks() > 0) & (np.arange(752) >= FIRST_MERCI)
    masks = mercis & (mercis.cumsum(1) % 20 == 1)
    dead = dead_ends_among(games, masks)
    mixed = dead.any(1, keepdims=True) & (masks & ~dead).any(1, keepdims=True)
    steps = gradient_step(partial(dead_end_loss, rules), games, masks)
    assert mixed.sum() > 5
    assert (steps[mixed & dead] < 0).all() and (steps[mixed & masks & ~dead] > 0).all()


@pytest.mark.heavy
def test_training_with_the_dead_end_loss_takes_probability_from_dead_ends(tmp_path):
    rules = FORTRESS.replace(head_start=12)
    games = GameBatch.from_deals(rules, range(10_000, 10_020))
    mercis = (games.masks() > 0) & (np.arange(752) >= FIRST_MERCI)
    dead = dead_ends_among(games, mercis)

    def share_of_dead_ends(weight):
        run = graph_run(rules, tmp_path / str(weight), 3584, dead_ends=weight, learning_rate=0.005)
        agent = load_agent(run)
        assert agent.card["began_by_imitation"] == (weight > 0)
        chances, _ = agent.policy_and_value(rules)(games.observe("graph"), mercis)
        return (chances * dead).sum(1).mean()

    assert share_of_dead_ends(30) < 0.9 * share_of_dead_ends(0)


@pytest.mark.parametrize(
    ("rules", "name"), [(FORTRESS, "dead_ends"), (MARIE_ROSE, "regret")], ids=str
)
def test_losses_add_up_by_their_weights(tmp_path, rules, name):
    graph_run(
        rules, tmp_path, 1, teacher="search", teacher_width=20, envs=4, value_weight=2, **{name: 7}
    )
    log = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    total, value, imitation, other = (
        log.Scalars(f"train/{part}loss")[-1].value
        for part in ("", "value_", "imitation_", f"{name.removesuffix('s')}_")
    )
    assert imitation > 0 and other != 0
    assert total == pytest.approx(2 * value + imitation + 7 * other, rel=1e-4)
