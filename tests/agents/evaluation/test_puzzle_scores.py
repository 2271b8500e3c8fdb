"""Scoring players on puzzles, through `evaluate`, `compare` and the command."""

import json
import shutil
from pathlib import Path

import pytest
from evaluation_players import Chance, Lookahead, first_legal, first_open_move
from stored_samples import STORED

from solitaire_agents import Comparison, PlayerError, TextPlayer, compare, evaluate, load_agent
from solitaire_agents.cli import main
from solitaire_env import Encoding, Game, Rules, SolitaireError, puzzles

MINI, DEALS = Rules.named("mini-fortress"), "10000:10040"
FILES = {"out": "rows.csv", "records": "games.jsonl"}
PUZZLES = {puzzle.deal: puzzle for puzzle in puzzles(MINI, DEALS)}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def score(player, deals=DEALS, **options):
    return evaluate(MINI, player, deals, puzzles=True, **options)


def untimed(report):
    return [row | {"seconds": 0} for row in report.rows]


def check_against_the_labels(report):
    assert report.complete and [row["deal"] for row in report.rows] == list(PUZZLES)
    for row in report.rows:
        puzzle = PUZZLES[row["deal"]]
        assert row["move"] in map(str, puzzle.game.legal_moves) and row["tier"] == puzzle.tier
        assert row["won"] == puzzle.score(row["move"])


@pytest.mark.parametrize(
    "player",
    [first_legal, Chance(), Lookahead(), TextPlayer(first_open_move), "greedy", "graph"],
    ids=["policy", "agent", "planner", "text", "greedy", "network"],
)
def test_every_kind_of_player_makes_one_move_and_wins_if_that_keeps_a_win(player):
    check_against_the_labels(score(player, batch_size=7))


def test_a_stable_baselines_model_is_scored_by_what_it_predicts():
    sb3_contrib = pytest.importorskip("sb3_contrib")
    from solitaire_agents.sb3 import SolitaireVecEnv

    model = sb3_contrib.MaskablePPO("MlpPolicy", SolitaireVecEnv(MINI, 1), seed=0)
    check_against_the_labels(report := score(model))
    encoding = Encoding(MINI)
    for row in report.rows:
        game = PUZZLES[row["deal"]].game
        seen, mask = encoding.observe(game), encoding.mask(game)
        action, _ = model.predict(seen, action_masks=mask, deterministic=True)
        assert row["move"] == str(encoding.action_to_move(game, action))


def test_the_solver_wins_every_puzzle_whether_it_ships_or_is_made():
    assert score("solver").wins == len(PUZZLES)
    made = score("solver", range(2**20, 2**20 + 9))
    assert made.wins == len(list(puzzles(MINI, made.deals))) > 0


def test_a_model_gets_the_puzzles_own_prompt_and_forfeits_if_it_gives_no_answer():
    answers = {p.prompt: str(p.winning[0]) for p in PUZZLES.values() if p.tier == "easy"}
    report = score(TextPlayer(answers.get, retries=0), workers=3)
    assert report.tiers["easy"].win_rate == 1 and report.wins == len(answers)
    assert report.ends["forfeit"] == report.invalid_replies == len(PUZZLES) - len(answers) > 0


@pytest.mark.parametrize("key", FILES)
def test_a_masked_action_loses_the_puzzle(key):
    for _ in range(2):
        report = score(lambda seen, masks: masks.argmin(axis=1), resume=True, **{key: FILES[key]})
        assert report.ends["lost"] == report.illegal_actions == len(PUZZLES)


def test_the_report_gives_each_tier():
    report = score("graph", records=True)
    summary, text = json.loads(json.dumps(report.to_dict())), str(report)
    assert list(report.tiers) == ["hard", "medium", "easy"]
    for tier, part in report.tiers.items():
        won = [row["won"] for row in report.rows if row["tier"] == tier]
        assert part.complete and (part.wins, part.games) == (sum(won), len(won))
        assert summary["tiers"][tier]["win_rate"] == sum(won) / len(won)
        assert f" {sum(won)}/{len(won)} " in text.split(f"{tier} puzzles")[1].splitlines()[1]
    assert (summary["deals"], summary["puzzles"]) == (DEALS, len(PUZZLES))
    assert report.share_of_winnable is None and "cards home" not in text
    for record in report.records:
        game = Game.from_record(record)
        game.undo()
        assert game.position() == PUZZLES[record["puzzle"]].game.position()


@pytest.mark.heavy
def test_the_command_pairs_players_on_any_number_of_workers(capsys):
    agents = ["--agent=random", "--agent=greedy", "--workers=2", "--json"]
    assert main(["evaluate", "MiniFortress-v0", "--puzzles", f"--deals={DEALS}", *agents]) == 0
    first, second = map(json.loads, capsys.readouterr().out.splitlines())
    alone = compare(MINI, ["random", "greedy"], DEALS, puzzles=True)
    assert [first["tiers"], second["tiers"]] == [
        r.to_dict()["tiers"] for r in alone.reports.values()
    ]
    [pair] = second["pairs"]
    assert pair["games"] == len(PUZZLES)
    assert pair["only_first"] - pair["only_second"] == second["wins"] - first["wins"]


@pytest.mark.parametrize("keys", [["out"], ["records"], ["out", "records"]])
def test_resuming_asks_only_for_the_missing_puzzles(keys):
    files, asked = {key: FILES[key] for key in keys}, []

    def ask(prompt):
        asked.append(prompt)
        return first_open_move(prompt)

    score(TextPlayer(ask), "10000:10020", **files)
    resumed = score(TextPlayer(ask), resume=True, **files)
    assert asked == [puzzle.prompt for puzzle in PUZZLES.values()]
    assert untimed(resumed) == untimed(score(TextPlayer(ask)))


def test_a_failure_keeps_the_finished_puzzles():
    replies = iter(["", ""])
    with pytest.raises(PlayerError, match=f"deal {list(PUZZLES)[2]}, move 1") as caught:
        score(TextPlayer(lambda _: replies.__next__(), retries=0))
    assert f"stopped after 2 of {len(PUZZLES)} games" in str(caught.value.report)


@pytest.mark.parametrize("key", FILES)
@pytest.mark.parametrize("stored", [True, False], ids=["puzzles", "whole games"])
def test_puzzles_and_whole_games_are_never_resumed_together(key, stored):
    options = {key: FILES[key], "max_episode_steps": 1, "resume": True}
    evaluate(MINI, "greedy", DEALS, puzzles=stored, **options)
    before = Path(FILES[key]).read_bytes()
    for player in ("greedy", "random"):
        with pytest.raises(SolitaireError, match="puzzles" if stored else "whole games"):
            evaluate(MINI, player, DEALS, puzzles=not stored, **options)
    assert Path(FILES[key]).read_bytes() == before


def test_puzzles_and_whole_games_of_the_same_deals_are_never_paired():
    both = Comparison({"one": score("greedy"), "whole": evaluate(MINI, "greedy", list(PUZZLES))})
    with pytest.raises(SolitaireError, match="mix puzzles with whole games"):
        both.pair("one", "whole")


@pytest.mark.parametrize(
    ("changes", "fault"),
    [({"puzzle_version": 2}, "puzzle version 2"), ({"won": True, "end": "won"}, "move disagrees")],
)
def test_a_stored_row_is_checked(changes, fault):
    lost = next(row for row in score("greedy").rows if not row["won"])
    Path("rows.jsonl").write_text(json.dumps(lost | changes) + "\n")
    with pytest.raises(SolitaireError, match=fault):
        score("greedy", out="rows.jsonl", resume=True)


def test_rows_resume_with_spaces_around_values_and_a_header_in_words():
    first = score(TextPlayer(first_open_move, name="m"), out="rows.csv")
    header, rows = Path("rows.csv").read_text().split("\n", 1)
    rows = rows.replace(",won,", ", won ,").replace("-t1,", "-t1 ,")
    Path("rows.csv").write_text(f"{header.replace('_', ' ').title()}\n{rows}")
    again = score(TextPlayer(str, name="m"), out="rows.csv", resume=True)
    assert first.wins and untimed(again) == untimed(first)


def test_the_stored_sample_resumes_whole(monkeypatch):
    shutil.copytree(STORED / "puzzle-results-1", ".", dirs_exist_ok=True)
    expected = untimed(score("graph-v2", "10000:10009"))
    monkeypatch.delattr(type(load_agent("graph-v2")), "logits")  # so nothing can be played
    assert untimed(score("graph-v2", "10000:10009", resume=True, **FILES)) == expected


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"rules": "mini-rose"}, "has a stock"),
        ({"review": True}, "no review"),
        ({"max_episode_steps": 5}, "no step limit"),
        ({"puzzles": "test"}, "True or False"),
        ({"deals": [min(set(range(10_000, 10_040)) - PUZZLES.keys())]}, "none of these deals"),
    ],
)
def test_what_cannot_be_scored_is_refused(changes, fault):
    with pytest.raises(SolitaireError, match=fault):
        evaluate(**{"rules": MINI, "player": "greedy", "deals": DEALS, "puzzles": True} | changes)


def test_records_of_whole_games_answer_no_puzzles():
    evaluate(MINI, "greedy", DEALS, records="games.jsonl")
    with pytest.raises(SolitaireError, match="not puzzles"):
        score("games.jsonl")


def test_the_plot_shows_each_tier():
    pytest.importorskip("matplotlib")
    result = compare(MINI, ["graph"], DEALS, puzzles=True)
    [line], [report] = result.plot().axes[1].lines, result.reports.values()
    assert list(line.get_ydata()) == [part.win_rate for part in report.tiers.values()]
