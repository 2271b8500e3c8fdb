"""CardGraphNet, its MaskablePPO policy, its optimizer, and the same network without torch."""

import gymnasium as gym
import numpy as np
import pytest

from solitaire_agents import evaluate, load_agent, train
from solitaire_env import Encoding, Game, GameBatch, Rules, SolitaireError, sample_actions, solve

pytest.importorskip("sb3_contrib")

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecNormalize

from solitaire_agents.graph.dead_ends import DeadEnds
from solitaire_agents.graph.regret import Regrets
from solitaire_agents.networks import CardGraphNet, Soap, likeliest_actions
from solitaire_agents.sb3 import CardGraphPolicy, SolitaireVecEnv, load_model
from solitaire_agents.search.shaping import search_layers

FORTRESS = Rules.named("fortress-of-mercy")
TINY = {"width": 12, "rounds": 2}


def batch_of(rules, moves=(0, 1, 6, 25)):
    """Positions from random games: at their start, in play, and over."""
    envs = gym.make_vec("Solitaire-v0", 5, rules=rules, observation="graph")
    (seen, info), kept = envs.reset(seed=0), []
    for step in range(max(moves) + 1):
        if step in moves:
            kept.append(seen | {"mask": info["action_mask"]})
        seen, *_, info = envs.step(sample_actions(info["action_mask"], step))
    joined = {key: np.concatenate([one[key] for one in kept]) for key in kept[0]}
    return {key: joined[key] for key in seen}, joined["mask"]


def tensors(observations):
    return {key: torch.tensor(array) for key, array in observations.items()}


@pytest.mark.parametrize(
    "rules",
    [
        FORTRESS,
        FORTRESS.replace(merci=30, head_start=40),
        *map(Rules.named, ("marie-rose", "josephine")),
    ],
    ids=str,
)
def test_the_networks_with_and_without_torch_agree(rules):
    (observations, masks), agent = batch_of(rules), load_agent("graph")
    seen = tensors(observations)
    with torch.no_grad():
        logits, values = load_model("graph", rules).policy.net(seen, torch.tensor(masks))
    ours = torch.tensor(agent._logits(rules, observations, masks))
    assert torch.allclose(logits.softmax(1), ours.softmax(1), atol=1e-4)
    scale = 10 if rules.decks > 1 else 1
    assert np.allclose(values / scale, agent.value(rules)(observations, masks), atol=1e-4)
    chosen = torch.tensor(agent.policy(rules)(observations, masks))
    theirs = likeliest_actions(logits, seen)
    assert torch.allclose(logits[range(20), chosen], logits[range(20), theirs], atol=1e-4)


def test_a_rows_result_does_not_depend_on_its_batch():
    (observations, masks), agent = batch_of(FORTRESS, range(8)), load_agent("graph")
    together = agent._logits(FORTRESS, observations, masks)
    for row in (0, 7, 33):
        alone = {key: array[row : row + 1] for key, array in observations.items()}
        assert np.array_equal(
            agent._logits(FORTRESS, alone, masks[row : row + 1])[0], together[row]
        )


def test_the_mercis_together_begin_as_likely_as_one_move():
    torch.manual_seed(0)
    observations, masks = batch_of(FORTRESS, [0])
    logits, _ = CardGraphNet()(tensors(observations), torch.tensor(masks))
    chances = logits.detach().softmax(1).numpy()
    assert not chances[masks == 0].any()
    assert np.allclose(chances[:, 232:].sum(1), 1 / (1 + masks[:, :232].sum(1)), atol=0.05)


def test_greedy_play_weighs_the_mercis_by_their_total():
    seen = tensors(batch_of(FORTRESS, [0])[0])
    logits = torch.full((5, 752), -1e9)
    mercis = [row.nonzero()[-2:, 0] for row in seen["moves"][..., 3] == 5]
    for row, two in enumerate(mercis):
        logits[row, two], logits[row, 1] = torch.tensor([0.3, 0.31]).log(), np.log(0.5 + row / 10)
    assert likeliest_actions(logits, seen).tolist() == [mercis[0][1], mercis[1][1], 1, 1, 1]


def test_the_policy_learns_saves_and_loads_with_sb3s_own_parts(tmp_path):
    env = gym.make("solitaire_env:FortressOfMercy-v0", observation="graph")
    model = MaskablePPO(CardGraphPolicy, env, n_steps=64, n_epochs=1, policy_kwargs=TINY, seed=0)
    before = model.policy.parameters_to_vector()
    model.learn(64).save(tmp_path / "model")
    assert not np.array_equal(before, model.policy.parameters_to_vector())
    assert {array.dtype.name for array in model.rollout_buffer.observations.values()} == {"uint8"}
    model.policy.save(tmp_path / "policy")
    observation, info = env.reset(seed=0)
    loaded = (
        MaskablePPO.load(tmp_path / "model").policy,
        CardGraphPolicy.load(tmp_path / "policy"),
    )
    for policy in loaded:
        assert np.array_equal(policy.parameters_to_vector(), model.policy.parameters_to_vector())
        assert info["action_mask"][policy.predict(observation)[0]]
    live, saved = (
        evaluate(FORTRESS, player, "10000:10005", records=True, max_episode_steps=30).records
        for player in (model, tmp_path / "model.zip")
    )
    assert [game["moves"] for game in live] == [game["moves"] for game in saved]


def test_the_policy_samples_its_own_distribution():
    torch.manual_seed(0)
    encoding = Encoding("marie-rose", "graph")
    policy = CardGraphPolicy(encoding.observation_space, encoding.action_space, lambda _: 0, **TINY)
    policy.net.score.weight.data *= 30
    seen = encoding.observe(Game.from_deal("marie-rose", 10_000))
    many = {key: torch.tensor(array).expand(1000, *array.shape) for key, array in seen.items()}
    with torch.no_grad():
        actions, _, log_probs = policy(many)
        chances = policy.get_distribution(many).distribution.probs[0]
    assert torch.allclose(actions.bincount(minlength=326) / 1000, chances, atol=0.05)
    assert torch.allclose(log_probs.exp(), chances[actions], atol=1e-5)


def test_what_makes_no_sense_is_refused():
    with pytest.raises(SolitaireError, match='observation="graph"'):
        MaskablePPO(CardGraphPolicy, gym.make("MarieRose-v0"))
    scaled = VecNormalize(SolitaireVecEnv("marie-rose", 2, observation="graph"))
    with pytest.raises(SolitaireError, match="unscaled"):
        MaskablePPO(CardGraphPolicy, scaled, n_steps=32, policy_kwargs=TINY).learn(1)
    observations, masks = batch_of(FORTRESS, [0])
    with pytest.raises(SolitaireError, match="zeros and ones"):
        CardGraphNet()(tensors(observations), torch.tensor(masks).log())


def test_soap_solves_an_ill_conditioned_problem_sooner_than_adam():
    def loss_after(optimizer_class):
        torch.manual_seed(0)
        inputs = torch.randn(64, 8) * torch.logspace(-2, 0, 8) @ torch.randn(8, 8)
        targets, layer = inputs @ torch.randn(8, 4), torch.nn.Linear(8, 4)
        optimizer = optimizer_class(layer.parameters(), lr=0.03)
        for _ in range(200):
            optimizer.zero_grad()
            (loss := (layer(inputs) - targets).square().mean()).backward()
            optimizer.step()
        return loss.item()

    assert loss_after(Soap) < loss_after(torch.optim.Adam) / 3


@pytest.mark.parametrize(("game", "head_start"), [("fortress-of-mercy", 16), ("marie-rose", 0)])
def test_a_pupil_learns_its_teachers_moves_and_its_card_says_so(tmp_path, game, head_start):
    rules = Rules.named(game, head_start=head_start)
    small = TINY | {"teacher": "search", "teacher_width": 20, "envs": 32, "batch": 32}
    untrained, run = (
        train(rules, policy="graph", steps=steps, out=tmp_path / str(steps), hyperparameters=small)
        for steps in (1, 3584)
    )
    assert load_agent(run).card["began_by_imitation"]
    before, after = (evaluate(rules, agent, "10000:10040") for agent in (untrained, run))
    assert after.mean_cards_home > before.mean_cards_home + 4


def test_regret_is_what_a_policy_gives_away_against_its_own_best_move():
    rules = Rules.named("marie-rose")
    regrets = Regrets(rules, search_layers("search", rules))
    games = GameBatch.from_deals(rules, range(10_000, 10_064))
    games.rollout(0, max_steps=40)
    seen, masks = tensors(games.observe("graph") | {"flat": games.observe()}), games.masks() > 0
    teacher = load_agent("search")
    taught = [
        teacher.start(rules, np.random.default_rng(0))(*row)
        for row in zip(games.observe(), games.masks(), strict=True)
    ]

    def regret(favour):
        logits = torch.zeros(masks.shape).masked_fill(~torch.tensor(masks), -1e9)
        logits[range(len(games)), taught] += favour
        return regrets.expected(seen, logits.log_softmax(1))

    assert regret(0).min() >= 0 and regret(0).max() <= 1
    assert regret(3).mean() < 0.5 * regret(0).mean() < 0.5 * regret(-3).mean()
    assert not regret(30).any()  # with one likely move there is nothing to compare


def test_regret_changes_what_a_pupil_learns(tmp_path):
    def logits(weight):
        small = TINY | {"teacher": "search", "teacher_width": 20, "envs": 8, "regret": weight}
        run = train(
            "marie-rose",
            policy="graph",
            steps=256,
            out=tmp_path / str(weight),
            hyperparameters=small,
        )
        games = GameBatch.from_deals("marie-rose", [10_000])
        return load_agent(run)._logits(games.rules, games.observe("graph"), games.masks())

    assert not np.allclose(logits(0), logits(50))


def test_a_dead_end_is_a_move_after_which_the_solver_soon_runs_out():
    rules, dead_ends, found = FORTRESS.replace(merci=0), DeadEnds(FORTRESS), []
    games = GameBatch.from_deals(FORTRESS, range(10_000, 10_003))
    asked = (games.masks() > 0) & (np.arange(752) % 9 == 0)
    dead = dead_ends.among(games.observe(), asked)
    assert not dead[~asked].any()
    for row, action in zip(*asked.nonzero(), strict=True):
        after = games[[row]]
        after.step([action])
        position = after.game(0).position() | {"merci": 0}
        solution = solve(Game.from_position(rules, position), max_states=5000)
        found.append(solution.verdict)
        assert dead[row, action] == (solution.verdict == "unwinnable" and solution.states < 500)
    assert {"winnable", "unwinnable"} <= set(found)


def test_the_warning_takes_probability_away_from_dead_ends(tmp_path):
    rules = FORTRESS.replace(head_start=12)
    games = GameBatch.from_deals(rules, range(10_000, 10_020))
    mercis = (games.masks() > 0) & (np.arange(752) >= 232)
    dead = DeadEnds(rules).among(games.observe(), mercis)

    def share_of_dead_ends(weight):
        small = TINY | {"dead_ends": weight, "envs": 32, "batch": 32, "learning_rate": 0.005}
        run = train(
            rules, policy="graph", steps=3584, out=tmp_path / str(weight), hyperparameters=small
        )
        agent = load_agent(run)
        assert agent.card["began_by_imitation"] == (weight > 0)
        logits = agent._logits(rules, games.observe("graph"), mercis)
        return (torch.tensor(logits).softmax(1) * torch.tensor(dead)).sum(1).mean()

    assert share_of_dead_ends(30) < 0.9 * share_of_dead_ends(0)
