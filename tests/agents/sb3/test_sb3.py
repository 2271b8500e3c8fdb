import numpy as np
import pytest
from samples import MAIN_GAMES, make

from solitaire_agents import evaluate, load_agent
from solitaire_env import FormatError, Rules, SolitaireError, sample_actions

pytest.importorskip("sb3_contrib")

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.torch_layers import FlattenExtractor

from solitaire_agents.sb3 import (
    CardGraphPolicy,
    MoveScoringBuffer,
    MoveScoringPolicy,
    SolitaireVecEnv,
    load_model,
)

EASY = Rules.named("fortress-of-mercy", head_start=36)


@pytest.fixture(autouse=True)
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def some_batch(game, rows=16, steps=12):
    envs, rng = SolitaireVecEnv(game, rows, seed=0), np.random.default_rng(0)
    observations = envs.reset()
    for _ in range(steps):
        observations = envs.step(sample_actions(envs.action_masks(), rng))[0]
    return observations, envs.action_masks()


def test_the_stock_mlp_learns_with_no_wrapper():
    env = make("FortressOfMercy-v0", rules={"head_start": 44}, move_cost=0.02)
    model = MaskablePPO(
        "MlpPolicy", env, n_steps=512, batch_size=128, n_epochs=4, learning_rate=2e-3, seed=0
    )

    def wasted_moves():
        rows = evaluate(env.unwrapped.rules, model, "10000:10100", max_episode_steps=60).rows
        return np.mean([row["moves"] if row["won"] else 60 for row in rows]) - 8

    before = wasted_moves()
    model.learn(3000)
    assert wasted_moves() < before / 2


@pytest.mark.parametrize("game", MAIN_GAMES)
@pytest.mark.parametrize("name", ["ppo", "mlp"])
def test_shipped_weights_give_the_same_policy_in_torch(name, game):
    observations, masks = some_batch(game)
    policy = load_model(name, game).policy
    chances = policy.get_distribution(torch.tensor(observations), masks).distribution.probs
    logits = torch.tensor(load_agent(name).logits(Rules.named(game), observations, masks))
    assert torch.allclose(chances, logits.softmax(1), atol=1e-4)
    assert not chances[~torch.tensor(masks)].any()


def test_shipped_weights_fine_tune_and_save_as_a_zip(tmp_path):
    model = load_model("ppo", env=SolitaireVecEnv("fortress-of-mercy", 16), batch_size=256, seed=0)
    before = model.policy.scorer.move.weight.clone()
    model.learn(1000).save(tmp_path / "tuned")
    assert not torch.equal(before, model.policy.scorer.move.weight)
    kept, loaded = (
        evaluate("fortress-of-mercy", player, "10000:10030", records=True)
        for player in (model, tmp_path / "tuned")
    )
    assert kept.wins > 8
    assert [game["moves"] for game in kept.records] == [game["moves"] for game in loaded.records]
    damaged = (tmp_path / "tuned.zip").read_bytes()
    (tmp_path / "tuned.zip").write_bytes(damaged[:200] + bytes(2000) + damaged[2200:])
    with pytest.raises(FormatError, match="damaged"):
        load_agent(tmp_path / "tuned.zip")


def test_the_buffer_changes_nothing_that_is_learnt():
    def learnt(**options):
        envs = SolitaireVecEnv(EASY, 8)
        model = MaskablePPO(MoveScoringPolicy, envs, n_steps=16, n_epochs=2, seed=0, **options)
        return model.learn(256).policy.parameters_to_vector()

    assert np.allclose(learnt(), learnt(rollout_buffer_class=MoveScoringBuffer), atol=1e-5)


def test_the_move_scorer_works_on_a_plain_env():
    model = MaskablePPO(MoveScoringPolicy, make("MarieRose-v0"), n_steps=64, n_epochs=1, seed=0)
    observations, masks = some_batch("marie-rose")
    action, _ = model.learn(64).predict(observations[0], action_masks=masks[0])
    assert masks[0, action]


def test_loading_says_what_is_wrong():
    with pytest.raises(SolitaireError, match="which game"):
        load_model("ppo")
    with pytest.raises(SolitaireError, match="value network"):
        load_model("search", "marie-rose")


POLICIES = {"graph": CardGraphPolicy, "flat": MoveScoringPolicy}


def small_model(observation, **options):
    envs = SolitaireVecEnv(EASY, 4, observation=observation)
    return MaskablePPO(POLICIES[observation], envs, n_steps=8, batch_size=16, seed=0, **options)


@pytest.mark.parametrize(
    ("change", "said"),
    [({"match": "any"}, "load_model"), ({"match": "any", "merci": 2}, "of that variant alone")],
    ids=str,
)
def test_a_move_scorer_refuses_a_variant_whose_moves_it_could_not_play(change, said, tmp_path):
    variant, model = Rules.named("fortress-of-mercy", **change), small_model("flat")
    model.save(tmp_path / "model.zip")
    model.set_env(SolitaireVecEnv(variant.replace(head_start=24), 4))
    with pytest.raises(SolitaireError, match=said):
        model.learn(2000)
    moved = load_model(tmp_path / "model.zip", variant)
    observations, masks = some_batch(variant, steps=0)
    chances = moved.policy.get_distribution(torch.tensor(observations), masks).distribution.probs
    assert (chances[:, :232][torch.tensor(masks[:, :232])] > 0).all()


@pytest.mark.parametrize("observation", POLICIES)
@pytest.mark.parametrize(
    "option",
    [
        {"activation_fn": torch.nn.GELU},
        {"share_features_extractor": False},
        {"features_extractor_class": type("Mine", (FlattenExtractor,), {})},
    ],
    ids=lambda option: next(iter(option)),
)
def test_an_option_that_a_policy_ignores_is_named(observation, option):
    with pytest.warns(UserWarning, match=f"ignores {next(iter(option))}"):
        small_model(observation, policy_kwargs=option)


@pytest.mark.parametrize("observation", POLICIES)
def test_a_zip_loaded_with_its_game_learns_that_game(observation, tmp_path):
    small_model(observation).save(tmp_path / "mine.zip")
    model = load_model(tmp_path / "mine.zip", "fortress-of-mercy")
    assert model.env.rules == Rules.named("fortress-of-mercy")
    before = model.policy.parameters_to_vector()
    assert (model.learn(1).policy.parameters_to_vector() != before).any()
