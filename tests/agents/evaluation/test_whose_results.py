"""Stored results are only ever joined to the player that they are of."""

import csv
import functools
import json
import shutil
from pathlib import Path

import pytest
from evaluation_players import RULES, Chance, first_legal, first_open_move
from stored_samples import EASY, STORED

from solitaire_agents import PlayerError, TextPlayer, compare, evaluate
from solitaire_agents.storage.migrations import rules_named
from solitaire_agents.storage.weights import SHIPPED
from solitaire_env import Rules, SolitaireError, write_records

SHORT = {"deals": "0:2", "max_episode_steps": 9}
FILES = {"out": "rows.csv", "records": "games.jsonl"}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def train_as(name, path="model.npz"):
    shutil.copy(SHIPPED / name / "fortress-of-mercy.npz", path)


def contents():
    return {path: path.read_bytes() for path in Path().iterdir()}


def untimed(report):
    return [row | {"seconds": 0} for row in report.rows]


def mute(prompt):
    return ""


@pytest.mark.parametrize("key", FILES)
def test_saved_results_keep_all_that_resuming_checks(key):
    train_as("mlp-v0")
    result = compare(RULES, ["model.npz"], records=True, **SHORT)
    result.save("rows.csv")
    write_records("games.jsonl", result.reports["model.npz"].records)
    options = SHORT | {key: FILES[key], "resume": True}
    with pytest.raises(SolitaireError, match="had seed 0"):
        evaluate(RULES, "model.npz", seed=1, **options)
    train_as("ppo-v0")
    with pytest.raises(SolitaireError, match="had weights"):
        evaluate(RULES, "model.npz", **options)


@pytest.mark.parametrize("key", FILES)
def test_old_games_that_name_no_weights_resume_only_if_they_go_as_they_did(key):
    train_as("mlp-v0")
    first = evaluate(EASY, "model.npz", "10000:10002", records=True)
    entries = first.rows if key == "out" else first.records
    new = ("seed", "max_episode_steps", "weights")
    lines = (json.dumps({k: v for k, v in entry.items() if k not in new}) for entry in entries)
    Path("old.jsonl").write_text("\n".join(lines) + "\n")
    options = {"deals": "10000:10002", key: "old.jsonl", "resume": True}
    train_as("ppo-v0")
    with pytest.raises(SolitaireError, match="do not name their weights"):
        evaluate(EASY, "model.npz", **options)
    assert "weights" not in Path("old.jsonl").read_text()
    train_as("mlp-v0")
    assert untimed(evaluate(EASY, "model.npz", **options)) == untimed(first)
    assert Path("old.jsonl").read_text().count(first.settings["weights"]) == 2


def test_text_players_are_named_after_what_they_ask():
    def ask(model, prompt):
        return model

    asks = [mute, first_open_move, lambda prompt: ask("a", prompt), lambda prompt: ask("b", prompt)]
    asks += [functools.partial(ask, "a"), functools.partial(ask, "b")]
    asks += map(lambda model: lambda prompt: ask(model, prompt), "ab")
    names = [TextPlayer(each).name for each in asks]
    assert (names[0], len(set(names))) == ("mute", len(asks))
    assert TextPlayer(functools.partial(ask, "a")).name == names[4]
    evaluate(RULES, TextPlayer(first_open_move), **SHORT, **FILES)
    assert evaluate(RULES, TextPlayer(mute), resume=True, **SHORT, **FILES).ends["forfeit"] == 2


@pytest.mark.parametrize("key", FILES)
def test_a_text_players_model_and_retries_are_checked(key):
    def run(**keywords):
        players = {"mine": TextPlayer(mute, **keywords)}
        return compare(RULES, players, resume=True, **SHORT, **{key: FILES[key]})

    for _ in range(2):
        assert [row["model"] for row in run(name="=a").rows] == ["=a", "=a"]
    with pytest.raises(SolitaireError, match="had retries 2, and this run has 0"):
        run(name="=a", retries=0)
    with pytest.raises(SolitaireError, match="had model =a, and this run has b"):
        run(name="b")


def test_one_client_class_or_closure_with_another_model_does_not_resume():
    class Client:
        def __init__(self, model):
            self.model_name = model

        def ask(self, prompt):
            return "no"

    def asking(model):
        def ask(prompt):
            return model

        return ask

    evaluate(RULES, TextPlayer(Client("a").ask), **SHORT, **FILES)
    assert evaluate(RULES, TextPlayer(asking("a")), resume=True, **SHORT, **FILES).games == 2
    for ask in (Client("b").ask, asking("b")):
        with pytest.raises(SolitaireError, match="had model a, and this run has b"):
            evaluate(RULES, TextPlayer(ask), resume=True, **SHORT, **FILES)


def test_rows_and_records_that_disagree_are_refused_with_advice_that_works():
    rows = compare(RULES, {"mine": Chance()}, "0:3", **FILES).rows
    games = compare(RULES, {"mine": first_legal}, "0:3", records="games.jsonl", overwrite=True)
    before, options = contents(), {"players": {"mine": mute}, "deals": "0:3", "resume": True}
    with pytest.raises(SolitaireError, match="two different games"):
        compare(RULES, **options, **FILES)
    assert contents() == before
    assert compare(RULES, **options, out="rows.csv").rows == rows
    kept = compare(RULES, **options, out="new.csv", records="games.jsonl")
    assert untimed(kept) == untimed(games)


def test_a_record_that_claims_a_win_is_not_believed():
    records = evaluate(RULES, first_legal, records=True, **SHORT).records
    write_records("games.jsonl", [record | {"end": "won"} for record in records])
    with pytest.raises(SolitaireError, match="disagrees"):
        evaluate(RULES, first_legal, records="games.jsonl", resume=True, **SHORT)


def test_overwrite_replaces_the_files_only_when_a_new_game_ends():
    evaluate(RULES, first_legal, **SHORT, **FILES)
    before = contents()
    with pytest.raises(PlayerError):
        evaluate(RULES, TextPlayer(lambda prompt: 1 / 0), overwrite=True, **SHORT, **FILES)
    assert contents() == before
    evaluate(RULES, TextPlayer(mute), overwrite=True, **SHORT, **FILES)
    assert not any(b"first_legal" in data for data in contents().values())


def as_in_pandas(entries):
    """Every entry gets every key, and a column of numbers that has a gap becomes floats."""
    keys = dict.fromkeys(key for entry in entries for key in entry)
    gaps = {key for key in keys if any(entry.get(key) is None for entry in entries)}

    def value(key, given):
        return float(given) if key in gaps and isinstance(given, int) else given

    return [{key: value(key, entry.get(key)) for key in keys} for entry in entries]


@pytest.mark.parametrize("name", ["indexed.csv", "columns.json", "rows.jsonl", "games.jsonl"])
def test_results_resume_as_pandas_saves_them(name):
    players = {"policy": first_legal, "text": TextPlayer(mute)}
    first = compare(RULES, players, records=True, **SHORT)
    records = [record for report in first.reports.values() for record in report.records]
    entries = as_in_pandas(records if name == "games.jsonl" else first.rows)
    with open(name, "w", newline="") as file:
        if name == "indexed.csv":
            cells = ([row, *entry.values()] for row, entry in enumerate(entries))
            csv.writer(file).writerows([["", *entries[0]], *cells])
        elif name == "columns.json":
            json.dump({key: dict(enumerate(e[key] for e in entries)) for key in entries[0]}, file)
        else:
            file.writelines(json.dumps(entry) + "\n" for entry in entries)
    failing = {"policy": lambda *_: 1 / 0, "text": TextPlayer(lambda _: 1 / 0)}
    options = {"records" if name == "games.jsonl" else "out": name, "resume": True}
    for _ in range(2):
        assert untimed(compare(RULES, failing, **SHORT, **options)) == untimed(first)


def test_a_rows_rules_are_read_whichever_preset_they_are_written_from():
    small = Rules.named("fortress-of-mercy", head_start=32, piles=(5, 5, 5, 5))
    odd = Rules.named("marie-rose", build="up-or-down", match="any", runs=False)
    assert [rules_named(str(rules)) for rules in (small, odd)] == [small, odd]
    evaluate(small, first_legal, "0:1", max_episode_steps=9, out="rows.jsonl")
    fields = ", ".join(f"{key}={value}" for key, value in small.to_dict().items())
    path = Path("rows.jsonl")
    path.write_text(path.read_text().replace(str(small), f"fortress ({fields})"))
    assert evaluate(small, first_legal, out=path, resume=True, **SHORT).games == 2


@pytest.mark.parametrize("name", ["graph", "graph-v2"])
def test_a_folder_is_not_named_as_the_shipped_agent(name):
    shutil.copytree(STORED / "run-1", name)
    for given in (f"./{name}", Path(name)):
        assert evaluate(EASY, given, **SHORT).agent == f"./{name}"


def test_evaluate_and_compare_take_the_class_of_a_network():
    pytest.importorskip("torch")
    from own_networks import Small

    from solitaire_agents.networks import save_network

    save_network(net := Small(), RULES, "net.npz")
    live = evaluate(RULES, net, records=True, **SHORT)
    stored = evaluate(RULES, "net.npz", network=Small, records=True, **SHORT)
    assert [game["moves"] for game in stored.records] == [game["moves"] for game in live.records]
    assert untimed(compare(RULES, ["net.npz"], network=[Small], **SHORT)) == untimed(stored)
