"""Every kind of player as a widget's `hint` or `policy`."""

import pytest
from paths import ROOT
from widget_page import arrow_words, press, tokens

from solitaire_agents import Run, load_agent
from solitaire_env import Game, Rules, SolitaireError

pytest.importorskip("anywidget")
from solitaire_env.widget import PlayWidget, ReplayWidget

FORTRESS = "fortress-of-mercy"


def first_action(observations, masks):
    return masks.argmax(axis=1)


def check_hints_and_odds(player, rules=FORTRESS):
    table = PlayWidget(Game.from_deal(rules, 10_000), hint=player)
    assert press(table, "hint").startswith("Hint: ")
    press(table, "hint")
    assert "played, policy" in " ".join(arrow_words(ReplayWidget(table.game, policy=player)))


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
        check_hints_and_odds(player)


@pytest.mark.parametrize("player", [first_action, load_agent("random"), "search-v0"])
def test_a_player_with_no_odds_gives_hints_and_is_refused_as_a_policy(player):
    game = Game.from_deal(FORTRESS, 10_000)
    assert press(PlayWidget(game, hint=player), "hint").startswith("Hint: ")
    with pytest.raises(SolitaireError, match="gives no odds"):
        ReplayWidget(game, policy=player)


def test_a_policy_for_other_rules_is_refused_when_the_replay_is_made():
    with pytest.raises(SolitaireError, match="gives no odds here"):
        ReplayWidget(Game.from_deal("josephine", 1), policy="mlp-v0")


@pytest.mark.parametrize("name", ["ppo-v0", "greedy"])
def test_hints_that_lose_a_game_end_by_saying_that_none_is_left(name):
    agent, game = load_agent(name), Game.from_deal("marie-rose", 10_001)
    with pytest.raises(SolitaireError):
        for _ in range(2000):
            game.play(agent.hint(game))
    table = PlayWidget(game, hint=agent)
    assert [press(table, "hint").startswith("No hint is left") for _ in range(2)] == [True, True]
    assert tokens(table) == game.to_record()["moves"]
