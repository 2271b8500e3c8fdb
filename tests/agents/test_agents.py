import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from samples import MAIN_GAMES, PRESETS, played

from solitaire_agents import evaluate, load_agent
from solitaire_agents.storage.weights import SHIPPED, Weights, read_weights
from solitaire_env import (
    FormatError,
    Game,
    GameBatch,
    Rules,
    RulesError,
    SolitaireEnv,
    SolitaireError,
    solve,
    verdicts,
)

FAIR = ["random", "greedy", "mlp", "ppo", "graph", "search"]
PPO = SHIPPED / "ppo-v0/fortress-of-mercy.npz"


def moves_until(agent, position, stock_left):
    """Its moves up to the draw that leaves so many cards, started as `evaluate` starts it."""
    env = SolitaireEnv("marie-rose", on_illegal="raise", observation=agent.observation)
    observation, info = env.reset(options={"position": position})
    act = agent.start_at(env.game, np.random.default_rng(0))
    while len(env.game.position()["stock"]) > stock_left and not info["end"]:
        observation, _, _, _, info = env.step(act(observation, info["action_mask"]))
    return env.game.history


def stock_reordered(name, deal, drawn=8):
    """Whether its moves change when the cards that it has not yet drawn are reversed."""
    position = Game.from_deal(Rules.named("marie-rose"), deal).position()
    seen, unseen = position["stock"][:drawn], position["stock"][drawn:]
    lines = [
        moves_until(load_agent(name), position | {"stock": seen + rest}, len(unseen) - 1)
        for rest in (unseen, unseen[::-1])
    ]
    assert len(lines[0]) > drawn
    return lines[0] != lines[1]


@pytest.mark.parametrize("name", FAIR)
def test_reordering_the_unseen_stock_changes_no_fair_move(name):
    assert not load_agent(name).sees_stock
    assert not any(stock_reordered(name, deal) for deal in range(10_000, 10_004))


def test_the_same_check_catches_the_solver():
    assert load_agent("solver").sees_stock
    assert any(stock_reordered("solver", deal) for deal in range(10_000, 10_004))


@pytest.mark.parametrize(("game", "least"), [("fortress-of-mercy", 0.4), ("marie-rose", 0.18)])
def test_ppo_wins(game, least):
    greedy, ppo = (evaluate(game, name, "10000:10150") for name in ("greedy", "ppo"))
    assert ppo.win_rate > max(least, greedy.win_rate)
    assert ppo.illegal_actions == greedy.illegal_actions == 0


@pytest.mark.parametrize("name", ["search", "solver"])
def test_search_wins_every_winnable_open_deal(name):
    report, known = (
        evaluate("fortress-of-mercy", name, "10000:10030"),
        verdicts("fortress-of-mercy"),
    )
    assert all(row["won"] == (known[row["deal"]] == "winnable") for row in report.rows)
    assert report.share_of_winnable == (1, 1) and report.illegal_actions == 0


def test_search_wins_with_a_hidden_stock():
    report = evaluate("marie-rose", "search-v0", "10000:10010")
    assert report.wins >= 2 and report.illegal_actions == 0


@pytest.mark.parametrize("game", PRESETS)
@pytest.mark.parametrize("name", ["random", "greedy", "graph"])
def test_some_agents_play_every_game(name, game):
    assert evaluate(game, name, "10000:10003").illegal_actions == 0


@pytest.mark.parametrize("game", MAIN_GAMES)
@pytest.mark.parametrize("name", ["mlp", "ppo", "graph"])
def test_the_batch_size_changes_no_game(name, game):
    one, many = (evaluate(game, name, "10000:10005", batch_size=n, records=True) for n in (1, 5))
    assert one.records == many.records


@pytest.mark.parametrize("game", MAIN_GAMES)
@pytest.mark.parametrize("name", [*FAIR, "solver"])
def test_hints_are_legal_and_agents_pickle(name, game):
    position = played(Rules.named(game, head_start=20), moves=4)
    assert pickle.loads(pickle.dumps(load_agent(name))).hint(position) in position.legal_moves


def test_probabilities_sum_to_one_and_begin_with_the_hint():
    game, agent = Game.from_deal("fortress-of-mercy", 10_000), load_agent("ppo")
    chances = agent.probabilities(game)
    assert sum(chances.values()) == pytest.approx(1)
    assert next(iter(chances)) == agent.hint(game)


def test_names():
    assert load_agent("ppo").name == load_agent(" PPO-v0").name == "ppo-v0"
    with pytest.raises(SolitaireError, match=r"no agent 'ppo-v99'.*greedy"):
        load_agent("ppo-v99")
    with pytest.raises(RulesError, match="solitaire train"):
        evaluate("forty-thieves", "ppo", "0:1")
    with pytest.raises(RulesError, match="trained on fortress-of-mercy"):
        evaluate("marie-rose", PPO, "0:1")


def test_shipped_weights_are_small_plain_arrays_with_cards():
    paths = sorted(SHIPPED.glob("*/*.npz"))
    assert paths and sum(path.stat().st_size for path in paths) < 5_000_000
    assert sum(path.stat().st_size for path in SHIPPED.glob("graph-v0/*")) < 2_000_000
    for path in paths:
        with np.load(path, allow_pickle=False) as arrays:
            card = json.loads(str(arrays["card"]))
        assert card == json.loads(path.with_suffix(".json").read_text())
        if card["format"] == 1 or card["name"] == "search-v2":  # its first network is of format 1
            assert "solitaire train" in card["command"] or "agents/scripts" in card["command"]
        else:
            assert card["settings"]["hyperparameters"]
        assert {"env_id", "encoding_version", "steps", "score", "began_by_imitation"} <= card.keys()


def test_shipped_agents_need_no_torch():
    code = (
        "import sys, solitaire_agents as a\n"
        "for name in ('mlp', 'ppo', 'graph', 'search'):\n"
        "    a.evaluate('marie-rose', name, '10000:10001')\n"
        "assert not {'torch', 'stable_baselines3'} & sys.modules.keys()"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def spoilt(card=None, **arrays):
    def write(path):
        good = read_weights(PPO)
        kept = {name: array for name, array in (good.arrays | arrays).items() if array is not None}
        Weights(good.card | (card or {}), kept).write(path)

    return write


def with_a_pickle(path):
    np.savez(path, card=np.array([{"format": 1}], object))


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_bytes(PPO.read_bytes()[:5000]), "damaged"),
        (lambda path: path.write_bytes(PPO.read_bytes().replace(b"\x3d", b"\x3e")), "damaged"),
        (lambda path: np.savez(path, a=np.zeros(3)), "no card"),
        (with_a_pickle, "pickle"),
        (spoilt({"format": 4}), "format 4.*upgrade"),
        (spoilt({"encoding_version": 7}), "encoding_version 7"),
        (spoilt(**{"scorer.out.weight": None}), "scorer.out.weight.* missing"),
        (spoilt(**{"scorer.out.weight": np.zeros((2, 2))}), "wrong shape"),
        (spoilt(**{"scorer.out.weight": np.array([np.nan])}), "finite"),
    ],
)
def test_a_damaged_model_is_named_with_the_cause(tmp_path, write, cause):
    write(tmp_path / "model.npz")
    with pytest.raises(FormatError, match=f"model.npz: .*{cause}"):
        load_agent(tmp_path / "model.npz")


def test_a_batch_that_is_no_observation_is_refused():
    env, policy = SolitaireEnv("marie-rose"), load_agent("ppo").policy("marie-rose")
    observation, info = env.reset(seed=0)
    with pytest.raises(SolitaireError, match="shape"):
        policy(observation, info["action_mask"])
    with pytest.raises(FormatError, match="no position"):
        policy(2 * observation[None], info["action_mask"][None])


@pytest.mark.parametrize("name", ["greedy", "mlp", "ppo", "graph"])
def test_masks_and_observations_that_make_no_sense_are_refused(name):
    agent = load_agent(name)
    games, policy = GameBatch.from_deals("marie-rose", [10_000, 10_001]), agent.policy("marie-rose")
    seen, masks = games.observe(agent.observation), games.masks()
    for wrong in (np.where(masks, 0, -np.inf), masks * 0, masks * 2, masks[:1], masks[:, 1:]):
        with pytest.raises(SolitaireError, match="mask"):
            policy(seen, wrong)
    for spoil in (lambda array: array * np.nan, lambda array: array - 0.5):
        wrong = {key: spoil(seen[key]) for key in seen} if name == "graph" else spoil(seen)
        with pytest.raises(FormatError, match="no position"):
            policy(wrong, masks)


@pytest.mark.parametrize("name", ["ppo", "graph"])
def test_the_value_is_the_return_that_the_agent_goes_on_to_earn(name):
    game, agent = "fortress-of-mercy", load_agent(name)
    games, policy = GameBatch.from_deals(game, range(10_000, 10_100)), agent.policy(game)
    for _ in range(15):
        games.step(policy(games.observe(agent.observation), games.masks()))
    games = games[games.end == 0]
    values = agent.value(game)(games.observe(agent.observation), games.masks())
    earned = sum(
        games.step(policy(games.observe(agent.observation), games.masks())) for _ in range(160)
    )
    assert np.corrcoef(values, earned)[0, 1] > 0.3 and abs(values.mean() - earned.mean()) < 0.2
    assert not hasattr(load_agent("greedy"), "value")


@pytest.mark.parametrize("game", MAIN_GAMES)
@pytest.mark.parametrize("name", ["mlp", "ppo", "graph"])
def test_policy_and_value_agree_with_probabilities_and_value(name, game):
    agent, positions = load_agent(name), [played(game, deal, 3) for deal in range(10_000, 10_004)]
    games = GameBatch.from_games(positions)
    seen, masks = games.observe(agent.observation), games.masks()
    chances, values = agent.policy_and_value(game)(seen, masks)
    assert chances.shape == masks.shape and not chances[masks == 0].any()
    assert np.allclose(chances.sum(1), 1, atol=1e-5)
    assert np.array_equal(values, agent.value(game)(seen, masks))
    likeliest = [max(agent.probabilities(position).values()) for position in positions]
    assert np.allclose(chances.max(1), likeliest, atol=1e-5)


@pytest.mark.parametrize("name", ["solver", "search"])
def test_hints_win_after_any_harmless_move_even_by_taking_it_back(name):
    agent, game, taken_back = load_agent(name), Game.from_deal("fortress-of-mercy", 10_001), 0
    for _ in range(14):
        for move in (move for move in game.legal_moves if move.kind == "build"):
            trial = game.copy()
            trial.play(move)
            if solve(trial, max_states=100_000).verdict != "winnable":
                continue
            keys = []
            while not trial.outcome and len(keys) < 300:
                trial.play(agent.hint(trial))
                keys.append(trial.key())
            assert trial.outcome == "won" and len(set(keys)) == len(keys)
            taken_back += keys[0] == game.key()
        game.play(agent.hint(game))
    assert taken_back
