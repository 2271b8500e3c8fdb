"""Every kind of player as a widget's `hint` or `policy`."""

import types

import numpy as np
import pytest
from paths import ROOT
from tables import MAIN_GAMES, after
from widget_page import arrow_words, press, tokens

from solitaire_agents import Run, evaluate, load_agent
from solitaire_env import Game, GameBatch, Rules, SolitaireError

pytest.importorskip("anywidget")
from solitaire_env.widget import PlayWidget, ReplayWidget

FORTRESS = "fortress-of-mercy"


def first_action(observations, masks):
    return masks.argmax(axis=1)


def check_hints_and_odds(player, rules=FORTRESS, has_value=True):
    table = PlayWidget(Game.from_deal(rules, 10_000), hint=player)
    assert press(table, "hint").startswith("Hint: ")
    press(table, "hint")
    replay = ReplayWidget(table.game, policy=player)
    assert "played, policy" in " ".join(arrow_words(replay))
    assert bool(replay._view["curve"]) == has_value


def test_an_agent_by_its_name_gives_hints_and_odds():
    check_hints_and_odds("ppo-v0")


def test_a_run_gives_hints_and_odds():
    check_hints_and_odds(
        Run(ROOT / "tests/stored/run-graph-1"), Rules.named(FORTRESS, head_start=32)
    )


def test_a_live_torch_module_gives_hints_and_odds_and_a_wrong_one_is_refused():
    torch = pytest.importorskip("torch")
    from own_networks import Small

    torch.manual_seed(0)
    check_hints_and_odds(Small())
    with pytest.raises(SolitaireError, match="forward"):
        ReplayWidget(Game.from_deal(FORTRESS, 1), policy=torch.nn.Linear(2, 2))


def test_a_stable_baselines_model_gives_hints_and_odds_live_or_saved(tmp_path):
    sb3 = pytest.importorskip("sb3_contrib")
    from solitaire_agents.sb3 import CardGraphPolicy, SolitaireVecEnv

    envs = SolitaireVecEnv(FORTRESS, 2, observation="graph")
    model = sb3.MaskablePPO(CardGraphPolicy, envs, n_steps=32, seed=0)
    model.save(tmp_path / "mine.zip")
    for player in (model, load_agent(tmp_path / "mine.zip"), tmp_path / "mine.zip"):
        check_hints_and_odds(player, has_value=False)


@pytest.mark.parametrize("player", [first_action, load_agent("random"), "search-v0"])
def test_a_player_with_no_odds_gives_hints_and_is_refused_as_a_policy(player):
    game = Game.from_deal(FORTRESS, 10_000)
    assert press(PlayWidget(game, hint=player), "hint").startswith("Hint: ")
    with pytest.raises(SolitaireError, match="gives no odds"):
        ReplayWidget(game, policy=player)


def test_a_policy_for_other_rules_is_refused_when_the_replay_is_made():
    with pytest.raises(SolitaireError, match="gives no odds here"):
        ReplayWidget(Game.from_deal("josephine", 1), policy="mlp-v0")


def test_hints_that_only_shuffle_cards_say_that_they_have_nothing_left(monkeypatch):
    monkeypatch.setattr("solitaire_env.widget.playing._MOST_SHUFFLES", 10)
    [record] = evaluate(FORTRESS, "greedy", [10_001], records=True).records
    start = Game.from_record(record | {"moves": record["moves"][:80]})
    table = PlayWidget(start, hint="greedy")
    said = [press(table, "hint") for _ in range(40)]
    kinds = [move.kind for move in table.game.history]
    assert kinds[-11:] == ["home", *["build"] * 10]
    assert "nothing left to offer" in said[-1]
    press(table, "undo")
    assert press(table, "hint").startswith("Hint: ")


@pytest.mark.parametrize("name", MAIN_GAMES)
def test_the_curve_shows_the_networks_own_value(name):
    agent, game = load_agent("ppo-v0"), Game.from_deal(name, 10_001)
    wanted = []
    for _ in range(4):
        batch = GameBatch.from_games([game])
        wanted += agent.value(name)(batch.observe(), batch.masks()).tolist()
        game.play(agent.hint(game))
    widget = ReplayWidget(game, policy=agent)
    for widget.step, value in enumerate(wanted):
        shown = widget._view["curve"]["description"].removeprefix("The network's own value: ")
        assert float(shown.split()[0]) == pytest.approx(value, rel=0.01, abs=1e-5)
    assert ReplayWidget(game, policy=lambda game: agent.probabilities(game))._view["curve"] is None


@pytest.mark.parametrize(
    ("values", "has_curve", "message"),
    [
        ([-3, np.nan], True, ""),
        ([np.inf] * 2, False, ""),
        (None, False, "The policy's value failed"),
    ],
)
def test_an_odd_value_does_not_stop_the_replay(values, has_curve, message):
    policy = types.SimpleNamespace(probabilities=lambda _: {}, value=lambda _: lambda *_: values)
    view = ReplayWidget(after(Game.from_deal("marie-rose", 1), "draw", "draw"), policy=policy)._view
    assert (bool(view["curve"]), view["message"].partition(":")[0]) == (has_curve, message)


@pytest.mark.parametrize("name", ["ppo-v0", "greedy"])
def test_hints_that_lose_a_game_end_by_saying_that_none_is_left(name):
    agent, game = load_agent(name), Game.from_deal("marie-rose", 10_001)
    with pytest.raises(SolitaireError):
        for _ in range(2000):
            game.play(agent.hint(game))
    table = PlayWidget(game, hint=agent)
    assert [press(table, "hint").startswith("No hint is left") for _ in range(2)] == [True, True]
    assert tokens(table) == game.to_record()["moves"]
