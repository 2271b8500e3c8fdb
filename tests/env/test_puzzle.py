"""Puzzles: their proofs, the shipped sets, and scoring a reply."""

import collections
import hashlib
import itertools
import pickle
import tracemalloc

import numpy as np
import pytest
import reference
import ship_puzzles
from samples import make

from solitaire_env import Rules, RulesError, SolitaireError, action_verdicts, puzzles
from solitaire_env.engine import board
from solitaire_env.puzzle import FOLDER, puzzle_of
from solitaire_env.solver import mercis, searcher
from solitaire_env.wrappers import TextWrapper

MINI = Rules.named("mini-fortress")
TRAINING = 2**20


def plain_search_wins(rules, table, lost):
    """By the reference's rules. `lost` gains the positions that are proved lost."""
    seen, waiting = {table.key()}, [table]
    while waiting:
        if (table := waiting.pop()).won():
            return True
        following = reference.moves(rules, table)
        for token in sorted(following, key=lambda token: token.endswith("-f")):
            if (key := following[token].key()) not in seen and key not in lost:
                seen.add(key)
                waiting.append(following[token])
    lost |= seen
    return False


@pytest.mark.parametrize(
    ("rules", "deals"),
    [
        (MINI, range(10_000, 10_012)),
        (MINI, range(TRAINING, TRAINING + 12)),
        (MINI.replace(merci_target="own"), range(15)),
        (MINI.replace(build="down", runs=False, piles=(4,) * 4, head_start=36), range(15)),
        (MINI.replace(merci=2, build="down", piles=(6, 6), head_start=40), range(60)),
    ],
    ids=["shipped", "made", "own pile", "building down", "two mercis"],
)
def test_the_labels_are_those_of_the_plain_reference_search(rules, deals):
    count = 0
    for deal in deals:
        puzzle, states = puzzle_of(rules, deal), mercis.stuck_state(rules, deal)
        if states is None:
            assert puzzle is None
            continue
        table, lost = reference.Table.of(board.to_position(states)), set()
        moves = reference.moves(rules, table)
        winning = {move for move, after in moves.items() if plain_search_wins(rules, after, lost)}
        assert all(move.startswith("merci") for move in moves)
        assert (puzzle is not None) == (0 < len(winning) <= len(moves) / 3)
        if puzzle:
            count += 1
            assert set(map(str, puzzle.winning)) == winning
            assert reference.Table.of(puzzle.game.position()) == table
    assert count >= 2


def test_the_labels_of_the_full_game_are_its_action_verdicts():
    env = make("FortressOfMercy-v0").unwrapped
    for puzzle in itertools.islice(puzzles("fortress-of-mercy", "validation"), 3):
        _, info = env.reset(options={"position": puzzle.game.position()})
        labels = action_verdicts(puzzle.game, max_states=10**6)
        assert np.array_equal(labels != 0, info["action_mask"])
        assert {env.action_to_move(a) for a in np.flatnonzero(labels == 1)} == set(puzzle.winning)


def digest_of(found):
    lines = (f"{p.deal} {p.tier} {p.game.to_text()} {p.winning}" for p in found)
    return hashlib.sha256("".join(lines).encode()).hexdigest()[:16]


SHIPPED = {
    ("fortress-of-mercy", "test"): "497cfe312dde2917",
    ("fortress-of-mercy", "validation"): "47efa1223312a660",
    ("mini-fortress", "test"): "64eb11dabeee5629",
    ("mini-fortress", "validation"): "2ccfbece444b3ebd",
}


@pytest.mark.parametrize(("game", "split"), SHIPPED)
def test_the_shipped_puzzles_never_change_and_fill_every_tier(game, split, monkeypatch):
    monkeypatch.delattr("solitaire_env.puzzle.label_mercis")  # so nothing can be searched
    found = list(puzzles(game, split))
    tiers = collections.Counter(puzzle.tier for puzzle in found)
    assert len(tiers) == 3 and min(tiers.values()) >= 100
    assert digest_of(found) == SHIPPED[game, split]


def test_the_shipped_files_are_small():
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) < 3_000_000


def test_puzzles_that_are_made_on_demand_never_change():
    deals = [*range(TRAINING, TRAINING + 10), 2**63 - 1]
    assert (
        digest_of([*puzzles("fortress-of-mercy", deals), *puzzles(MINI, deals)])
        == "702274a7b5c63eff"
    )


@pytest.mark.parametrize(("game", "deals"), [("mini-fortress", 200), ("fortress-of-mercy", 15)])
def test_the_tool_makes_the_shipped_labels_again(game, deals, tmp_path):
    path = ship_puzzles.ship(game, deals, tmp_path)
    with np.load(path) as made, np.load(FOLDER / path.name) as shipped:
        assert made["wins"].any() and np.array_equal(made["wins"], shipped["wins"][:deals])


@pytest.mark.parametrize(
    ("game", "hard", "medium"), [("fortress-of-mercy", 0.01, 0.03), ("mini-fortress", 0.03, 0.1)]
)
def test_the_tier_follows_the_share_of_mercis_that_win(game, hard, medium):
    bounds, seen = {"hard": (0, hard), "medium": (hard, medium), "easy": (medium, 1 / 3)}, set()
    for puzzle in puzzles(game, "10000:10200"):
        low, high = bounds[puzzle.tier]
        assert low < len(puzzle.winning) / len(puzzle.game.legal_moves) <= high
        seen.add(puzzle.tier)
    assert len(seen) == 3


def test_a_position_with_an_undecided_merci_is_no_puzzle(monkeypatch):
    deal = next(puzzles(MINI, range(TRAINING, TRAINING + 9))).deal
    monkeypatch.setattr(mercis, "MAX_STATES", 5)
    assert puzzle_of(MINI, deal) is None


def test_a_lack_of_memory_is_an_error_and_skips_no_deal(monkeypatch):
    monkeypatch.setattr(searcher._Tree, "grow", lambda *_: False)
    with pytest.raises(MemoryError):
        list(puzzles(MINI, range(TRAINING, TRAINING + 9)))


def test_a_reply_scores_only_if_its_move_wins():
    puzzle = next(puzzles("MiniFortress-v0", "validation"))
    env = TextWrapper(make("MiniFortress-v0"))
    assert puzzle.prompt == env.reset(options={"position": puzzle.game.position()})[0]
    for move in puzzle.game.legal_moves:
        assert puzzle.score(rf"I think so. \boxed{{{move}}}") == float(move in puzzle.winning)
    win = puzzle.winning[0]
    invalid = [None, "", "draw", "merci:AS-t1", "merci:ZZ-t9", f"Not **{win}**", f"<think>{win}"]
    assert [puzzle.score(reply) for reply in invalid] == [0.0] * len(invalid)
    with pytest.raises(SolitaireError, match="string or None, not list"):
        puzzle.score([{"content": str(win)}])


def test_a_puzzle_is_a_value_that_play_and_pickling_leave_as_it_is():
    puzzle = next(puzzles(MINI, "validation"))
    prompt = puzzle.prompt
    puzzle.game.play(puzzle.winning[0])
    twin = pickle.loads(pickle.dumps(puzzle))
    assert {puzzle, twin} == {puzzle_of(MINI, puzzle.deal)}
    assert twin.prompt == puzzle.prompt == prompt and not puzzle.game.history


@pytest.mark.parametrize(
    ("rules", "fault"),
    [("mini-rose", "a stock"), (MINI.replace(head_start=30), "a stock"), ("fortress", "no merci")],
)
def test_rules_that_can_have_no_puzzles_are_refused_at_once(rules, fault):
    with pytest.raises(RulesError, match=f"has {fault}"):
        puzzles(rules, "test")


def test_a_game_that_is_already_won_gives_no_puzzle():
    assert not list(puzzles(MINI.replace(head_start=52), "0:3"))


def test_memory_does_not_grow_with_the_range():
    endless = puzzles(MINI, range(TRAINING, 10**15))
    next(endless)
    tracemalloc.start()
    try:
        sizes = [tracemalloc.get_traced_memory()[0] for _ in itertools.islice(endless, 100)]
    finally:
        tracemalloc.stop()
    assert sizes[-1] - sizes[50] < 100_000


@pytest.mark.parametrize(
    ("deals", "progress", "is_terminal", "shown"),
    [
        ("19990:20010", True, True, True),
        ("19990:20010", True, False, False),
        ("19990:20010", False, True, False),
        ("19990:20000", True, True, False),
    ],
)
def test_a_terminal_shows_a_bar_while_puzzles_are_made(
    deals, progress, is_terminal, shown, capsys, monkeypatch
):
    monkeypatch.setattr("rich.console.Console.is_terminal", is_terminal)
    monkeypatch.setenv("TERM", "xterm")
    for puzzle in puzzles(MINI, deals, progress=progress):
        print(puzzle)
    out, err = capsys.readouterr()
    assert out.startswith("Puzzle(")
    assert "making puzzles" in err if shown else not err
