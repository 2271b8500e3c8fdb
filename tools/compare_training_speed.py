"""Times `--policy graph` in this checkout against an earlier commit, from a94cca2 on:

    python tools/compare_training_speed.py COMMIT GAME [HYPERPARAMETERS_AS_JSON]

Each version fine-tunes `graph-v0` in a process of its own. A machine's speed can drift by more than
the difference between them, so they take turns, an update at a time.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[1]
TURNS, WARM_UP = 40, 2

# For each line of input it makes one update, and prints that update's steps a second of CPU.
WORKER = """
import json, sys, time
from solitaire_agents import train
from solitaire_agents.training.loop import Training

def timed(self, learn=Training._learn_once):
    if not sys.stdin.readline():
        sys.exit()
    began = time.process_time()
    stats = learn(self)
    print(stats.steps / (time.process_time() - began), flush=True)
    return stats

Training._learn_once = timed
game, changes = sys.argv[1], json.loads(sys.argv[2])
train(game, steps=10**7, start_from="graph-v0", hyperparameters=changes, progress=False)
"""


def _start(code: Path, folder: str, *arguments: str) -> subprocess.Popen[str]:
    variables = os.environ | {"PYTHONPATH": f"{code}{os.pathsep}{code / 'agents'}"}
    command, pipe = [sys.executable, "-c", WORKER, *arguments], subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd=folder, env=variables)


def _turn(worker: subprocess.Popen[str]) -> float:
    assert worker.stdin and worker.stdout
    print(file=worker.stdin, flush=True)
    return float(worker.stdout.readline() or sys.exit("a version stopped, with the error above"))


def _compare(commit: str, game: str, changes: str = "{}") -> None:
    # A low rate keeps both policies, and so the positions that they reach, alike.
    arguments = game, json.dumps({"learning_rate": 2e-4} | json.loads(changes))
    with tempfile.TemporaryDirectory() as folder:
        earlier = Path(folder, "earlier")
        subprocess.run(["git", "clone", "-q", ROOT, earlier], check=True)
        subprocess.run(["git", "checkout", "-q", commit], cwd=earlier, check=True)
        with _start(earlier, folder, *arguments) as old, _start(ROOT, folder, *arguments) as new:
            speeds = np.array([[_turn(old), _turn(new)] for _ in range(WARM_UP + TURNS)])[WARM_UP:]
    before, now = np.median(speeds, axis=0)
    low, middle, high = np.quantile(speeds[:, 1] / speeds[:, 0], [0.25, 0.5, 0.75])
    print(f"steps a second: {before:,.0f} at {commit}, and {now:,.0f} now")
    print(f"median ratio {middle:.2f}, with half of the turns from {low:.2f} to {high:.2f}")


if __name__ == "__main__":
    _compare(*sys.argv[1:])
