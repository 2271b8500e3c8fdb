import itertools
import json
import random
import runpy
import signal

import pytest
from paths import ROOT
from referee import REFEREE, lines
from samples import endgame, make, random_table
from tables import wins

from solitaire_env import Game, Rules, SolitaireError, solve, verdicts, winnable_deals
from solitaire_env.game import state_of
from solitaire_env.solver import labels
from solitaire_env.solver.searcher import Searcher

FORTRESS = Rules.named("fortress-of-mercy")
needs_referee = pytest.mark.skipif(not REFEREE.is_dir(), reason="no reference data")


def verdict_of(game, prune):
    return Searcher(game.rules, max_states=30_000, prune=prune).search(state_of(game)).verdict


def small_rules(rng, build, match, runs, runs_to_empty, kind):
    """So few piles that many deals are lost."""
    decks, merci, target, stock = kind
    most = 4 - (match == "any" or bool(merci)) - (build != "down")
    count = rng.choice([max(most - 1, 2), most])
    size = rng.randint(10, 14) // count
    head_start = 52 * decks - count * size - stock
    return Rules(
        decks, (size,) * count, build, match, runs, runs_to_empty, merci, target, head_start
    )


KINDS = [(1, 0, "any", 0), (1, 1, "any", 0), (1, 1, "own", 0), (1, 0, "any", 5)]
KINDS += [(2, 0, "any", 0), (2, 0, "any", 6), (3, 0, "any", 6)]
SWITCHES = list(itertools.product(["down", "up-or-down"], ["suit", "any"], *[[False, True]] * 2))


@pytest.mark.parametrize("switches", SWITCHES, ids=str)
def test_pruning_changes_no_verdict(switches):
    rng, found = random.Random(str(switches)), []
    for kind, _ in itertools.product(KINDS, range(40)):
        game = Game.from_deal(small_rules(rng, *switches, kind), rng.getrandbits(60))
        if (plain := verdict_of(game, prune=False)) != "unknown":
            assert verdict_of(game, prune=True) == plain, game.to_record()
            found.append(plain)
    assert len(found) > 250
    assert min(found.count("winnable"), found.count("unwinnable")) >= 5


def can_be_won(game, barred=()):
    """Plain depth-first search through the public interface."""
    seen, waiting = {game.key(), *barred}, [game]
    while waiting:
        game = waiting.pop()
        for move in game.legal_moves:
            child = game.copy()
            child.play(move)
            if child.outcome == "won":
                return True
            if child.key() not in seen:
                seen.add(child.key())
                waiting.append(child)
    return False


def test_verdicts_equal_those_of_a_plain_search():
    rng, found = random.Random(0), []
    for switches, kind in itertools.product(SWITCHES, KINDS):
        rules = small_rules(rng, *switches, kind)
        game = Game.from_deal(
            rules.replace(piles=(5, 4), head_start=52 * kind[0] - 9 - kind[3] // 2), 7
        )
        solution = solve(game, max_states=100_000)
        assert solution.verdict == ("winnable" if can_be_won(game) else "unwinnable")
        assert wins(game, solution.moves) == (solution.verdict == "winnable")
        found.append(solution.verdict)
    assert set(found) == {"winnable", "unwinnable"}


def test_solutions_from_odd_positions_win():
    rng, solved = random.Random(1), 0
    for name in ("fortress-of-mercy", "marie-rose", "beleaguered-castle") * 15:
        rules = Rules.named(name)
        game = Game.from_position(rules, random_table(rules, rng).position())
        solution = solve(game, max_states=5000)
        assert wins(game, solution.moves) == (solution.verdict == "winnable")
        solved += solution.verdict == "winnable"
    assert solved > 15


@pytest.mark.parametrize(
    ("env_id", "deals"),
    [("FortressOfMercy-v0", range(10_000, 10_030)), ("MarieRose-v0", range(10_000, 10_008))],
)
def test_solutions_win_in_the_default_env(env_id, deals):
    env, won = make(env_id, on_illegal="raise"), 0
    for deal in deals:
        env.reset(options={"deal": deal})
        moves = solve(env.unwrapped.game, max_states=150_000).moves
        for move in moves:
            _, _, _, truncated, info = env.step(env.unwrapped.move_to_action(move))
            assert not truncated
        assert not moves or info["is_success"]
        won += bool(moves)
    assert won >= len(deals) // 4


@pytest.mark.parametrize("deal", [364, 519])
def test_deals_that_need_a_card_kept_back_are_winnable(deal):
    game = Game.from_deal(FORTRESS, deal)
    assert wins(game, solve(game, max_states=3_000_000).moves)


def test_games_that_are_over():
    won = solve(Game.from_position(FORTRESS, endgame(FORTRESS)))
    assert (won.verdict, won.moves) == ("winnable", [])
    rules = Rules(1, (52,))
    assert solve(Game.from_position(rules, endgame(rules, "JS KS QS"))).verdict == "unwinnable"


@pytest.mark.parametrize("limit", [{"max_states": 50}, {"max_seconds": 1e-9}, {"max_memory": 1000}])
def test_a_limit_gives_unknown(limit):
    solution = solve(Game.from_deal("forty-thieves", 10_000), **limit)
    assert (solution.verdict, solution.moves) == ("unknown", [])


def test_a_limit_in_states_is_repeatable_and_leaves_the_game_alone():
    game = Game.from_deal("marie-rose", 10_001)
    before = game.position()
    first = solve(game, max_states=40_000)
    assert first == solve(game, max_states=40_000)
    assert first.states <= 40_000 and game.position() == before
    assert first.saw_stock and "seeing the stock" in str(first)
    assert not solve(Game.from_deal(FORTRESS, 10_000), max_states=100).saw_stock


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
def test_ctrl_c_stops_a_search():
    games = (Game.from_deal("forty-thieves", deal) for deal in range(10_000, 10_020))
    game = next(game for game in games if solve(game, max_states=500_000).verdict == "unknown")
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        with pytest.raises(KeyboardInterrupt):
            solve(game, max_seconds=600)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


@pytest.mark.parametrize("limit", [{"max_states": 0}, {"max_seconds": -1}, {"max_memory": "1GB"}])
def test_a_bad_limit_is_named(limit):
    with pytest.raises(SolitaireError, match=next(iter(limit))):
        solve(Game.from_deal(FORTRESS, 0), **limit)


def test_the_shipped_verdicts():
    known = verdicts(FORTRESS)
    assert list(known) == list(range(20_000)) and "unknown" not in known.values()
    assert len(winnable_deals(FORTRESS)) == 8569
    for deal in range(0, 20_000, 500):
        assert solve(Game.from_deal(FORTRESS, deal), max_states=10**7).verdict == known[deal]
    known = verdicts("marie-rose")
    assert list(known) == [*range(1000), *range(10_000, 11_000)]
    assert len(winnable_deals("marie-rose")) == 702
    assert len(winnable_deals("marie-rose", "validation")) == 704
    assert solve(Game.from_deal("marie-rose", 10_000), max_states=10**6).verdict == known[10_000]


@pytest.mark.parametrize(("game", "winnable"), [("mini-fortress", 8231), ("mini-rose", 6398)])
def test_the_shipped_verdicts_of_the_small_games(game, winnable):
    known = verdicts(game)
    assert list(known) == list(range(20_000)) and len(winnable_deals(game)) == winnable
    for deal in range(0, 20_000, 500):
        assert solve(Game.from_deal(game, deal), max_states=10**6).verdict == known[deal]


def test_winnable_deals_can_be_an_envs_deals():
    env = make("FortressOfMercy-v0", deals=winnable_deals(FORTRESS, "validation"))
    drawn = {env.reset(seed=seed)[1]["deal"] for seed in range(50)}
    assert {verdicts(FORTRESS)[deal] for deal in drawn} == {"winnable"}
    assert not verdicts(FORTRESS.replace(merci=2))
    with pytest.raises(SolitaireError, match="no verdicts"):
        winnable_deals(FORTRESS, "20000:20010")


def test_packed_verdicts_read_back(tmp_path, monkeypatch):
    found = {5: "winnable", 6: "unknown", 99: "unwinnable", 100: "winnable"}
    rows = [{"rules": "josephine", "deal": deal, "verdict": found[deal]} for deal in found]
    (tmp_path / "solved").write_text("\n".join(map(json.dumps, rows[::-1])))
    tool = runpy.run_path(str(ROOT / "tools/ship_verdicts.py"))
    tool["ship"]([tmp_path / "solved"], tmp_path)
    monkeypatch.setattr(labels, "FOLDER", tmp_path)
    assert labels._load.__wrapped__("josephine") == found


@needs_referee
def test_the_shipped_verdicts_match_the_reference():
    text = (REFEREE / "fortress-of-mercy-unwinnable.txt").read_text()
    lost = {int(word) for line in text.splitlines() for word in line.partition("#")[0].split()}
    assert set(winnable_deals(FORTRESS, "0:1000")) == set(range(1000)) - lost


@needs_referee
def test_no_verdict_contradicts_solvitaire():
    decided = 0
    for rules, line in lines("verdicts-solvitaire.jsonl.gz"):
        verdict = solve(Game.from_position(rules, line["start"]), max_states=10_000).verdict
        assert {verdict, line["verdict"]} != {"winnable", "unwinnable"}, line
        decided += verdict == line["verdict"] != "unknown"
    assert decided > 200
