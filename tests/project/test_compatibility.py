"""What users wrote or stored with a release keeps working. docs/compatibility.md has the rules."""

import csv
import json
import shutil

import gymnasium as gym
import playthroughs
import pytest
from stored_samples import (
    AGENTS,
    EASY,
    EASY_WORDS,
    PQN,
    RUNS,
    STORED,
    TINY,
    command,
    games_of,
    hints,
    writers,
)

from solitaire_agents import Run, evaluate, load_agent, train
from solitaire_agents.importing import import_object
from solitaire_env import Game, read_records

OUR_IDS = [name for name, spec in gym.registry.items() if "solitaire_env:" in str(spec.entry_point)]


def moves_of(records):
    return [record["moves"] for record in records]


def test_every_sample_is_stored():
    assert [name for name, _ in writers() if not (STORED / name).exists()] == []


@pytest.mark.parametrize("env_id", OUR_IDS)
def test_an_id_plays_as_it_did(env_id):
    for stored in json.loads((STORED / f"playthroughs/{env_id}.json").read_text()):
        actions = iter([int(step.split()[0]) for step in stored["steps"]])
        again = playthroughs.play(
            env_id, stored["keywords"], stored["reset"], lambda *_, left=actions: next(left, None)
        )
        assert json.loads(json.dumps(again)) == stored


def test_released_policies_give_the_hints_they_gave():
    stored, today = json.loads((STORED / "agents/hints-1.json").read_text()), hints()
    for name, before in stored.items():
        assert today[name]["hint"] == before["hint"]
        assert today[name]["probabilities"] == pytest.approx(before["probabilities"], abs=1e-4)


def test_boards_and_positions():
    position = json.loads((STORED / "position.json").read_text())
    board = Game.from_text("marie-rose", (STORED / "board.txt").read_text())
    assert board.position() == Game.from_position("marie-rose", position).position() == position


def test_records():
    records = read_records(STORED / "records-1.jsonl")
    assert len(records) == 3
    for record in records:
        assert Game.from_record(record).to_record().items() <= record.items()


def test_a_file_of_verdicts_resumes(tmp_path):
    path = shutil.copy(STORED / "verdicts-1.jsonl", tmp_path / "verdicts.jsonl")
    command("solve", *EASY_WORDS, "--deals=10000:10004", "--out", path)
    assert path.read_text().startswith((STORED / "verdicts-1.jsonl").read_text())
    assert [Game.from_record(record).outcome for record in read_records(path)] == ["won"] * 4


def test_results_keep_their_columns_and_keys(tmp_path):
    report = evaluate(EASY, "greedy", "10000:10003")
    report.save(tmp_path / "rows.csv")
    old, new = (
        list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
        for path in (STORED / "rows-1.csv", tmp_path / "rows.csv")
    )
    for before, now in zip(old, new, strict=True):
        assert (before | {"seconds": now["seconds"]}).items() <= now.items()
    summary = json.loads((STORED / "summary-1.jsonl").read_text())
    assert summary.keys() - {"pairs"} <= report.to_dict().keys()


def test_reviews_keep_their_keys(capsys):
    command("review", STORED / "run-1/games.jsonl", "--json")
    old = (STORED / "reviews-1.jsonl").read_text().splitlines()
    for before, now in zip(old, capsys.readouterr().out.splitlines(), strict=True):
        assert json.loads(before).items() <= json.loads(now).items()


def plays_as_in(records, player):
    stored = read_records(records)
    return moves_of(games_of(player, stored[0]["rules"], "10000:10003")) == moves_of(stored)


@pytest.mark.parametrize("name", RUNS)
def test_a_run_plays_as_it_did(name):
    run = Run(STORED / name)
    assert run.history["steps"][-1] >= RUNS[name][2]
    assert plays_as_in(run.path / "games.jsonl", run)


@pytest.mark.parametrize("name", RUNS)
def test_a_run_resumes(name, tmp_path):
    pytest.importorskip("sb3_contrib")
    before = list(Run(STORED / name).history["steps"])
    folder, more = shutil.copytree(STORED / name, tmp_path / "run"), int(before[-1]) + 256
    steps = list(train(RUNS[name][0], steps=more, out=folder, resume=True).history["steps"])
    assert steps[: len(before)] == before and more <= steps[-1] < more + 256


@pytest.mark.parametrize("name", ["run-network-2", "run-network-3"])
def test_a_run_of_a_users_network_plays_as_it_did_and_resumes(name, tmp_path):
    pytest.importorskip("sb3_contrib")
    from own_networks import Ordinary

    folder = shutil.copytree(STORED / name, tmp_path / "run")
    assert plays_as_in(folder / "games.jsonl", load_agent(folder, network=Ordinary))
    run = train(TINY, steps=384, out=folder, resume=True, network=Ordinary)
    assert run.history["steps"].tolist() == [256, 384]


def test_a_run_of_a_users_algorithm_plays_as_it_did_and_resumes(tmp_path):
    pytest.importorskip("torch")
    folder = shutil.copytree(STORED / "run-algorithm-3", tmp_path / "run")
    assert plays_as_in(folder / "games.jsonl", folder)
    run = train(TINY, steps=384, out=folder, resume=True, algorithm=import_object(PQN))
    assert run.history["steps"].tolist() == [256, 384]


def test_results_that_name_their_weights_resume(tmp_path):
    folder = shutil.copytree(STORED / "resumable-2", tmp_path / "files")
    files = {"out": folder / "rows.csv", "records": folder / "games.jsonl"}
    before = {key: path.read_text() for key, path in files.items()}
    assert evaluate(EASY, "ppo-v0", "10000:10004", resume=True, **files).games == 4
    for key, path in files.items():
        assert path.read_text().splitlines()[:-1] == before[key].splitlines()


@pytest.mark.parametrize(
    ("name", "rules", "games"),
    [
        ("model-1.zip", EASY, "run-1/games.jsonl"),
        ("model-mlp-1.zip", TINY, "model-mlp-1.jsonl"),
        ("model-buffer-1.zip", TINY, "model-buffer-1.jsonl"),
        ("model-graph-1.zip", TINY, "model-graph-1.jsonl"),
        ("model-tuned-mlp-1.zip", TINY, "run-mlp-1/games.jsonl"),
    ],
    ids=["moves", "mlp", "buffer", "graph", "tuned mlp"],
)
@pytest.mark.filterwarnings("error:Could not deserialize")
def test_a_saved_model_plays_as_it_did_and_learns_on(name, rules, games):
    sb3_contrib = pytest.importorskip("sb3_contrib")
    from solitaire_agents.sb3 import SolitaireVecEnv

    envs = SolitaireVecEnv(rules, 8, observation="graph" if "graph" in name else "flat")
    model = sb3_contrib.MaskablePPO.load(STORED / name, envs, device="cpu")
    assert plays_as_in(STORED / games, STORED / name) and plays_as_in(STORED / games, model)
    before = model.policy.parameters_to_vector()
    assert (model.learn(1).policy.parameters_to_vector() != before).any()


@pytest.mark.parametrize("name", ["datasets-1", "datasets-cards-1"])
def test_a_dataset_loads_and_replays(name, monkeypatch):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(STORED / name))
    games = playthroughs.replayed_games(minari.load_dataset("sample-v0"))
    assert [game.outcome for game in games] == ["won"]


@pytest.mark.parametrize("name", AGENTS)
def test_released_weights_open_their_games_as_they_did(name):
    # Rounding differs between processors, and in time it breaks a tie another way.
    for stored in read_records(STORED / f"agents/{name}.jsonl"):
        [again] = evaluate(
            stored["rules"], name, [stored["deal"]], records=True, max_episode_steps=12
        ).records
        assert again["moves"] == stored["moves"][:12]
