"""A file of records as a player."""

import json

import pytest
from evaluation_players import GAME, RULES, Chance, first_legal

from solitaire_agents import compare, evaluate, load_agent, solve_deals
from solitaire_agents.cli import main
from solitaire_env import Game, SolitaireError, write_records
from solitaire_env.repeats import repeating_moves


@pytest.fixture(scope="module")
def original():
    return evaluate(RULES, first_legal, "0:8", records=True)


@pytest.fixture
def replayed(tmp_path):
    def replay(records, deals="0:8", **options):
        write_records(tmp_path / "games.jsonl", records)
        return evaluate(RULES, tmp_path / "games.jsonl", deals, **options)

    return replay


def outcomes(report):
    return [(row["deal"], row["end"], row["cards_home"], row["moves"]) for row in report.rows]


def test_the_score_comes_from_the_moves_and_not_from_the_claims(original, replayed):
    assert 0 < original.wins < 8
    boasts = [record | {"end": "won", "won": True, "cards_home": 52} for record in original.records]
    report = replayed(boasts[::-1])
    assert (outcomes(report), report.sees_stock) == (outcomes(original), False)
    assert outcomes(replayed(boasts, "2:4")) == outcomes(original)[2:4]


def test_it_is_compared_deal_by_deal(original, tmp_path, capsys):
    write_records(file := tmp_path / "theirs.txt", original.records)
    agents = f"--agent={file}", "--agent=random"
    assert main(["evaluate", *GAME, *agents, "--deals=0:8", "--json", "--workers=1"]) == 0
    [pair] = json.loads(capsys.readouterr().out.splitlines()[1])["pairs"]
    assert pair["difference"] == compare(RULES, [first_legal, "random"], "0:8").pairs[0].difference
    assert main(["evaluate", *GAME, agents[0], "--deals=0:8", f"--records={file}", "--overwrite"])
    assert "both a player and an output" in capsys.readouterr().err


def test_a_record_that_stops_early_is_a_forfeit(original, replayed):
    report = replayed([record | {"moves": record["moves"][:-1]} for record in original.records])
    assert (report.ends["forfeit"], report.wins) == (8, 0)
    assert "forfeit" in str(report)


def test_the_step_limit_holds(original, replayed):
    expected = evaluate(RULES, first_legal, "0:8", max_episode_steps=7)
    assert outcomes(replayed(original.records, max_episode_steps=7)) == outcomes(expected)


def with_a_repeat():
    """The first game that can go back to a position, and does."""
    for record in evaluate(RULES, Chance(), "0:8", records=True).records:
        game = Game.from_deal(RULES, record["deal"])
        for move in record["moves"]:
            game.play(move)
            if repeats := repeating_moves(game):
                game.play(repeats.pop())
                return game.to_record()


def test_a_move_that_the_mask_forbids_is_an_error(replayed):
    record = with_a_repeat()
    place = f"deal {record['deal']}, move {len(record['moves'])}"
    with pytest.raises(SolitaireError, match=f"{place}.*repeat"):
        replayed([record], [record["deal"]])


FAULTS = {
    "has no record of deal 3": lambda record: [],
    "deal 3 is given twice": lambda record: [record, record],
    "deal 3 is a game of marie-rose": lambda record: [record | {"rules": "marie-rose"}],
    "deal 3, move 1.*stock": lambda record: [record | {"moves": ["draw"]}],
    "deal 3, move 1.*nonsense": lambda record: [record | {"moves": ["nonsense"]}],
    "deal 3.*game has ended": lambda record: [record | {"moves": [*record["moves"], "t1-f"]}],
    "not its 'deal', 3": lambda record: [record | {"start": Game.from_deal(RULES, 4).position()}],
}


@pytest.mark.parametrize("said", FAULTS)
def test_a_fault_names_its_deal(original, replayed, said):
    records = original.records
    records[3:4] = FAULTS[said](records[3])
    with pytest.raises(SolitaireError, match=said):
        replayed(records)


def test_seeing_the_stock_is_carried_over(original, replayed, tmp_path):
    records = original.records
    records[5]["sees_stock"] = True
    assert "(sees the stock)" in str(replayed(records))
    rules, out = Game.from_deal("marie-rose", 0).rules.replace(head_start=90), tmp_path / "solved"
    solve_deals(rules, "0:2", max_states=1000, out=out)
    assert load_agent(out).sees_stock


def test_it_gives_hints_along_its_own_games(original, tmp_path):
    write_records(tmp_path / "games.jsonl", original.records)
    player, game = load_agent(tmp_path / "games.jsonl"), Game.from_deal(RULES, 2)
    while not game.outcome and len(game.history) < 5:
        game.play(player.hint(game))
    assert game.to_record()["moves"] == original.records[2]["moves"][:5]
    with pytest.raises(SolitaireError, match="no game of"):
        player.hint(Game.from_deal(RULES, 99))
