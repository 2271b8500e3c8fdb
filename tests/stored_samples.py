"""Writes whatever tests/stored lacks. It never replaces a file: see docs/compatibility.md."""

import contextlib
import itertools
import json
import shutil
from pathlib import Path

import playthroughs
from samples import ENV_IDS

from solitaire_agents import evaluate, load_agent, train
from solitaire_agents.cli import main
from solitaire_agents.importing import import_object
from solitaire_env import Game, Rules, write_records

STORED = Path(__file__).parent / "stored"
PQN = f"{Path(__file__).parents[1]}/examples/pqn.py:PQN"
GAMES = ("fortress-of-mercy", "marie-rose")
EASY = Rules.named("fortress-of-mercy", head_start=32)
EASY_WORDS = ["fortress-of-mercy", "--rule=head_start=32", "--workers=1"]
#: A game with a stock and so few actions that any network for it is small.
TINY = Rules(decks=1, piles=(4,) * 4, runs=True, head_start=20)
_SMALL_PPO = {"layers": (8, 4), "envs": 16, "rollout": 16, "batch": 64}
#: Each stored run's rules, policy, steps and hyperparameters.
RUNS = {
    "run-1": (EASY, "moves", 4096, _SMALL_PPO),
    "run-mlp-1": (TINY, "mlp", 512, _SMALL_PPO | {"layers": (4, 4)}),
    "run-search-1": (TINY, "search", 256, {"games": 4, "batch": 16, "width": 20}),
    "run-graph-1": (TINY, "graph", 256, {"width": 4, "rounds": 1, "envs": 8}),
}
RUNS |= {"run-3": RUNS["run-1"], "run-search-3": RUNS["run-search-1"]}
#: Released weights by game, and how many games of each are kept.
AGENTS = {"graph-v0": 2, "graph-v1": 1, "graph-v2": 1, "graph-v3": 1, "mlp-v0": 2, "ppo-v0": 2}
AGENTS |= {"search-v0": 1, "search-v1": 1, "search-v2": 1}


def command(*words):
    assert main([str(word) for word in words]) == 0


def games_of(agent, game, deals):
    return evaluate(game, agent, deals, records=True).records


def write_run(path):
    rules, policy, steps, small = RUNS[path.name]
    train(rules, policy=policy, steps=steps, out=path, hyperparameters=small, progress=False)
    shutil.rmtree(path / "tensorboard")
    games = games_of(path, rules, "10000:10003")
    write_records(path / "games.jsonl", [game | {"agent": path.name} for game in games])


def write_own_network(path):
    from own_networks import Ordinary

    small = {"envs": 8, "batch": 32}
    run = train(TINY, network=Ordinary, steps=256, out=path, hyperparameters=small, progress=False)
    shutil.rmtree(path / "tensorboard")
    games = games_of(run, TINY, "10000:10003")
    write_records(path / "games.jsonl", [game | {"agent": path.name} for game in games])


def write_own_algorithm(path):
    small = {"width": 4, "rounds": 1, "envs": 8}
    options = {"algorithm": import_object(PQN), "hyperparameters": small, "progress": False}
    run = train(TINY, steps=256, out=path, **options)
    shutil.rmtree(path / "tensorboard")
    games = games_of(run, TINY, "10000:10003")
    write_records(path / "games.jsonl", [game | {"agent": path.name} for game in games])


def write_resumable(path):
    files = ["--out", path / "rows.csv", "--records", path / "games.jsonl"]
    command("evaluate", *EASY_WORDS, "--deals=10000:10003", "--agent=ppo-v0", *files)


def write_puzzle_results(path):
    files = ["--out", path / "rows.csv", "--records", path / "games.jsonl", "--workers=1"]
    command(
        "evaluate", "mini-fortress", "--puzzles", "--deals=10000:10009", "--agent=graph-v2", *files
    )


def write_learnt_model(path):
    """As a user's own script saves one: after an update, with the optimizer and our buffer."""
    from sb3_contrib import MaskablePPO

    from solitaire_agents.sb3 import MoveScoringBuffer, MoveScoringPolicy, SolitaireVecEnv

    policy, buffer = (None, None) if "mlp" in path.name else (MoveScoringPolicy, MoveScoringBuffer)
    model = MaskablePPO(
        policy or "MlpPolicy",
        SolitaireVecEnv(TINY, 4),
        n_steps=8,
        batch_size=32,
        rollout_buffer_class=buffer,
        policy_kwargs={"net_arch": [4, 4]},
        seed=0,
    )
    model.learn(32).save(path)
    games = games_of(path, TINY, "10000:10003")
    write_records(path.with_suffix(".jsonl"), [game | {"agent": path.name} for game in games])


def write_graph_model(path):
    """With the graph policy, and its optimizer's state."""
    from solitaire_agents.sb3 import SolitaireVecEnv, load_model

    envs = SolitaireVecEnv(TINY, 4, observation="graph")
    load_model(STORED / "run-graph-1", env=envs, batch_size=32).learn(64).save(path)
    games = games_of(path, TINY, "10000:10003")
    write_records(path.with_suffix(".jsonl"), [game | {"agent": path.name} for game in games])


def write_model(path, run="run-1"):
    from solitaire_agents.sb3 import SolitaireVecEnv, load_model

    load_model(STORED / run, env=SolitaireVecEnv(RUNS[run][0], 1)).save(path)


def write_agent(name, path):
    deals = range(10_000, 10_000 + AGENTS[name])
    games = GAMES[name.startswith("search") :]
    write_records(path, [record for game in games for record in games_of(name, game, deals)])


def write_some_records(path):
    typed = Game.from_position("marie-rose", Game.from_deal("marie-rose", 17).position())
    typed.play("draw")
    write_records(path, [*games_of("greedy", EASY, "10000:10002"), typed])


def write_summary(path):
    with path.open("w") as file, contextlib.redirect_stdout(file):
        command("evaluate", *EASY_WORDS, "--agent=greedy", "--deals=10000:10003", "--json")


def write_reviews(path):
    with path.open("w") as file, contextlib.redirect_stdout(file):
        command("review", STORED / "run-1/games.jsonl", "--json")


def hints():
    """What the released policies think of one position of each game."""
    found = {}
    for name, rules in itertools.product(("greedy", "mlp-v0", "ppo-v0"), GAMES):
        agent, game = load_agent(name), Game.from_deal(rules, 10_003)
        likeliest = list(agent.probabilities(game).items())[:3]
        chances = {str(move): round(chance, 5) for move, chance in likeliest}
        found[f"{name} {rules}"] = {"hint": str(agent.hint(game)), "probabilities": chances}
    return found


def writers():
    game = Game.from_deal("marie-rose", 17)
    three = [*EASY_WORDS, "--deals=10000:10003"]
    yield "board.txt", lambda path: path.write_text(game.to_text())
    yield "position.json", lambda path: path.write_text(json.dumps(game.position()) + "\n")
    yield "records-1.jsonl", write_some_records
    yield "verdicts-1.jsonl", lambda path: command("solve", *three, "--out", path)
    yield "rows-1.csv", lambda path: command("evaluate", *three, "--agent=greedy", "--out", path)
    yield "summary-1.jsonl", write_summary
    for name in RUNS:
        yield name, write_run
    yield "run-network-2", write_own_network
    yield "resumable-2", write_resumable
    yield "puzzle-results-1", write_puzzle_results
    yield "run-network-3", write_own_network
    yield "run-algorithm-3", write_own_algorithm
    yield "model-mlp-1.zip", write_learnt_model
    yield "model-buffer-1.zip", write_learnt_model
    yield "model-graph-1.zip", write_graph_model
    yield "model-1.zip", write_model
    yield "model-tuned-mlp-1.zip", lambda path: write_model(path, "run-mlp-1")
    dataset = ["--agent=solver", "--games=1", "--id=sample-v0"]
    yield "datasets-1", lambda path: command("dataset", *EASY_WORDS, *dataset, "--out", path)
    cards = [*EASY_WORDS, *dataset, "--observation=cards"]
    yield "datasets-cards-1", lambda path: command("dataset", *cards, "--out", path)
    yield "reviews-1.jsonl", write_reviews
    for name in AGENTS:
        yield f"agents/{name}.jsonl", lambda path, name=name: write_agent(name, path)
    for env_id in ENV_IDS:
        yield f"playthroughs/{env_id}.json", lambda path, id=env_id: playthroughs.write(id, path)
    yield "agents/hints-1.json", lambda path: path.write_text(json.dumps(hints(), indent=1) + "\n")


if __name__ == "__main__":
    for name, write in writers():
        if not (STORED / name).exists():
            (STORED / name).parent.mkdir(parents=True, exist_ok=True)
            write(STORED / name)
            print("wrote", name)
