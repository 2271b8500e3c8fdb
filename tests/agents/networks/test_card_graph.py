"""CardGraphNet, its MaskablePPO policy, its optimizer, and the same network without torch."""

import gymnasium as gym
import numpy as np
import pytest

from solitaire_agents import evaluate, load_agent, train
from solitaire_env import Encoding, Game, Rules, SolitaireError, sample_actions

pytest.importorskip("sb3_contrib")

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecNormalize

from solitaire_agents.networks import (
    CardGraphNet,
    Soap,
    likeliest_actions,
    load_network,
    save_network,
)
from solitaire_agents.sb3 import CardGraphPolicy, SolitaireVecEnv, load_model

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
    ours = torch.tensor(agent.logits(rules, observations, masks))
    assert torch.allclose(logits.softmax(1), ours.softmax(1), atol=1e-4)
    scale = 10 if rules.decks > 1 else 1
    assert np.allclose(values / scale, agent.value(rules)(observations, masks), atol=1e-4)
    chosen = torch.tensor(agent.policy(rules)(observations, masks))
    theirs = likeliest_actions(logits, seen)
    assert torch.allclose(logits[range(20), chosen], logits[range(20), theirs], atol=1e-4)


def test_a_rows_result_does_not_depend_on_its_batch():
    (observations, masks), agent = batch_of(FORTRESS, range(8)), load_agent("graph")
    together = agent.logits(FORTRESS, observations, masks)
    for row in (0, 7, 33):
        alone = {key: array[row : row + 1] for key, array in observations.items()}
        assert np.array_equal(agent.logits(FORTRESS, alone, masks[row : row + 1])[0], together[row])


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


def test_soap_calls_its_closure_and_returns_the_loss():
    weights = torch.nn.Parameter(torch.ones(3, 3))

    def closure():
        (loss := weights.square().sum()).backward()
        return loss

    assert Soap([weights]).step(closure) == 9 and (weights < 1).all()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("rules", [FORTRESS, Rules.named("marie-rose")], ids=str)
def test_autocast_gives_nearly_the_same_policy_and_finite_gradients(rules, dtype):
    (observations, masks), net = batch_of(rules), load_network("graph-v0", rules)
    given = tensors(observations), torch.tensor(masks)
    with torch.autocast("cpu", dtype):
        logits, values = net(*given)
    (logits.log_softmax(1).amax(1).sum() + values.sum()).backward()
    assert all(each.grad is None or each.grad.isfinite().all() for each in net.parameters())
    exact_logits, exact_values = net(*given)
    assert not logits.softmax(1)[given[1] == 0].any()
    assert (logits.softmax(1) - exact_logits.softmax(1)).abs().sum(1).median() < 0.1
    assert torch.allclose(values, exact_values, atol=0.1)


@pytest.mark.parametrize("rules", [FORTRESS, Rules.named("marie-rose")], ids=str)
def test_a_changed_network_is_saved_as_an_agent_that_computes_the_same(rules, tmp_path):
    (observations, masks), net = batch_of(rules), load_network("graph-v0", rules)
    given = tensors(observations), torch.tensor(masks)
    shipped = load_agent("graph-v0").value(rules)(observations, masks)
    assert np.allclose(net(*given)[1].detach(), shipped, atol=1e-4)
    net.value[2].bias.data += 1
    net.score.weight.data *= 0.5
    save_network(net, rules, tmp_path / "mine.npz")
    chances, values = load_agent(tmp_path / "mine.npz").policy_and_value(rules)(observations, masks)
    assert np.allclose(chances, net(*given)[0].softmax(1).detach(), atol=1e-4)
    assert np.allclose(values, shipped + 1, atol=1e-4)
    again = load_network(tmp_path / "mine.npz", rules).state_dict()
    assert all(torch.equal(again[name], layer) for name, layer in net.state_dict().items())

    small = {"envs": 4, "learning_rate": 0}
    run = train(
        rules,
        steps=1,
        out=tmp_path / "run",
        start_from=tmp_path / "mine.npz",
        hyperparameters=small,
    )
    assert np.allclose(load_agent(run).value(rules)(observations, masks), values, atol=1e-4)


def test_what_no_agent_could_play_is_not_saved(tmp_path):
    diverged, changed = CardGraphNet(**TINY), CardGraphNet(**TINY)
    diverged.gate.bias.data[:] = np.nan
    changed.extra = torch.nn.Linear(2, 2)
    for net, cause in ((diverged, "diverged"), (changed, "your changes"), ("net", "torch module")):
        with pytest.raises(SolitaireError, match=cause):
            save_network(net, FORTRESS, tmp_path / "net.npz")
    assert not any(tmp_path.iterdir())
    with pytest.raises(SolitaireError, match="no CardGraphNet"):
        load_network("ppo", FORTRESS)
