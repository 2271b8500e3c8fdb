"""Holds the engine against the outside reference data, where that folder is present."""

import pytest
from referee import REFEREE, lines

from solitaire_env import Game

pytestmark = pytest.mark.skipif(
    not REFEREE.is_dir(), reason="no reference data beside the checkout"
)


def comparable(position):
    return {"merci": 0, **position, "foundations": sorted(position["foundations"])}


def tokens(game):
    return sorted(map(str, game.legal_moves))


def test_deals_agree():
    for rules, line in lines("deals.jsonl.gz"):
        position = Game.from_deal(rules, line["deal"]).position()
        assert comparable(position) == comparable(line["start"])


@pytest.mark.parametrize("name", ["moves-pysolfc.jsonl.gz", "moves-merci.jsonl.gz"])
def test_move_lists_agree(name):
    for rules, line in lines(name):
        game = Game.from_position(rules, line["start"])
        for step in line["steps"]:
            assert tokens(game) == step["legal"]
            game.play(step["play"])
        assert comparable(game.position()) == comparable(line["end"])
        assert tokens(game) == line["end_legal"]
