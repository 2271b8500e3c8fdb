"""Writes whatever tests/stored lacks. It never replaces a file: see docs/compatibility.md."""

import contextlib
import json
import shutil
from pathlib import Path

import interface
import playthroughs
from samples import ENV_IDS

from solitaire_agents import evaluate, train
from solitaire_agents.cli import main
from solitaire_env import Game, Rules, write_records

STORED = Path(__file__).parent / "stored"
EASY = Rules.named("fortress-of-mercy", head_start=32)
EASY_WORDS = ["fortress-of-mercy", "--rule=head_start=32", "--workers=1"]
#: Released weights by game, and how many games of each are kept.
AGENTS = {"mlp-v0": 2, "ppo-v0": 2, "search-v0": 1}


def command(*words):
    assert main([str(word) for word in words]) == 0


def games_of(agent, game, deals):
    return evaluate(game, agent, deals, records=True).records


def write_run(path):
    small = {"layers": (8, 4), "envs": 16, "rollout": 16, "batch": 64}
    train(EASY, steps=4096, out=path, hyperparameters=small, progress=False)
    shutil.rmtree(path / "tensorboard")
    (path / ".lock").unlink()
    games = games_of(path, EASY, "10000:10003")
    write_records(path / "games.jsonl", [game | {"agent": path.name} for game in games])


def write_model(path):
    from solitaire_agents.sb3 import SolitaireVecEnv, load_model

    load_model(STORED / "run-1", env=SolitaireVecEnv(EASY, 1)).save(path)


def write_agent(name, path):
    deals = range(10_000, 10_000 + AGENTS[name])
    games = ("fortress-of-mercy", "marie-rose")[name.startswith("search") :]
    write_records(path, [record for game in games for record in games_of(name, game, deals)])


def write_some_records(path):
    typed = Game.from_position("marie-rose", Game.from_deal("marie-rose", 17).position())
    typed.play("draw")
    write_records(path, [*games_of("greedy", EASY, "10000:10002"), typed])


def write_summary(path):
    with path.open("w") as file, contextlib.redirect_stdout(file):
        command("evaluate", *EASY_WORDS, "--agent=greedy", "--deals=10000:10003", "--json")


def writers():
    game = Game.from_deal("marie-rose", 17)
    three = [*EASY_WORDS, "--deals=10000:10003"]
    yield "board.txt", lambda path: path.write_text(game.to_text())
    yield "position.json", lambda path: path.write_text(json.dumps(game.position()) + "\n")
    yield "records-1.jsonl", write_some_records
    yield "verdicts-1.jsonl", lambda path: command("solve", *three, "--out", path)
    yield "rows-1.csv", lambda path: command("evaluate", *three, "--agent=greedy", "--out", path)
    yield "summary-1.jsonl", write_summary
    yield "run-1", write_run
    yield "model-1.zip", write_model
    dataset = ["--agent=solver", "--games=1", "--id=sample-v0"]
    yield "datasets-1", lambda path: command("dataset", *EASY_WORDS, *dataset, "--out", path)
    for name in AGENTS:
        yield f"agents/{name}.jsonl", lambda path, name=name: write_agent(name, path)
    for env_id in ENV_IDS:
        yield f"playthroughs/{env_id}.json", lambda path, id=env_id: playthroughs.write(id, path)
    for name in interface.MODULES:
        yield (
            f"interface/{name}.txt",
            lambda path, of=name: path.write_text(interface.of_module(of)),
        )
    yield "interface/command-line.txt", lambda path: path.write_text(interface.of_command_line())


if __name__ == "__main__":
    for name, write in writers():
        if not (STORED / name).exists():
            (STORED / name).parent.mkdir(parents=True, exist_ok=True)
            write(STORED / name)
            print("wrote", name)
