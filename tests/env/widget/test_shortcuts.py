"""The better lines that the replay shows have no needless moves."""

import pytest
from tables import endgame

from solitaire_agents import analyse, evaluate
from solitaire_env import Game, Move, SolitaireError
from solitaire_env.game import rewound

pytest.importorskip("anywidget")

from solitaire_env.widget.shortcuts import shorter_line
from solitaire_env.widget.turns import Turns


def played(game, moves):
    """The position after the moves, or None if they cannot be played."""
    game = game.copy()
    try:
        for move in moves:
            game.play(move)
    except SolitaireError:
        return None
    return game.key()


def test_no_move_of_a_better_line_can_be_left_out():
    [record] = evaluate("marie-rose", "greedy", [10_009], records=True).records
    game = rewound(Game.from_record(record), 90)
    analysis = analyse(game)
    mistakes = Turns(game, analysis).mistakes
    assert sum(len(each.better) for each in mistakes) < sum(
        len(row["better"]) for row in analysis.mistakes
    )
    for mistake in mistakes:
        start, line = mistake.positions[0], mistake.better[:-1]
        end = played(start, line)
        assert all(played(start, line[:n] + line[n + 1 :]) != end for n in range(len(line)))


def test_a_detour_is_cut_even_where_other_moves_lie_between_its_halves():
    game = endgame("marie-rose", "KS QS", "KH QH JH", "KC KS", waste="KD QD")
    line = ["t1-t4", "t2-f", "w-f", "t2-f", "t4-t3", "t1-t4", "w-t1"]
    short = shorter_line(game, [*map(Move.parse, line)])
    assert len(short) == 5 and played(game, short) == played(game, line)
