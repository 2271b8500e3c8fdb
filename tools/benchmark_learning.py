"""Trains with several seeds, and prints how much each run's last weights win on validation deals:

    python tools/benchmark_learning.py GAME --minutes 5
    python tools/benchmark_learning.py GAME --policy graph --minutes 10 --commit fffff76

Options that it does not know go to `solitaire train`. With `--commit`, that commit's code both
trains and plays. The runs take turns, so keep the machine otherwise idle.
"""

import argparse
import csv
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import mean, stdev

ROOT = Path(__file__).parents[1]


def _solitaire(code: Path, *arguments: object) -> str:
    variables = os.environ | {"PYTHONPATH": f"{code}{os.pathsep}{code / 'agents'}"}
    command = [sys.executable, "-P", "-m", "solitaire_agents.cli", *map(str, arguments)]
    return subprocess.check_output(command, env=variables, text=True)


def _one_run(code: Path, game: str, run: Path, deals: str | None, options: list[str]) -> float:
    _solitaire(code, "train", game, *options, "--out", run)
    last = list(csv.DictReader((run / "progress.csv").read_text().splitlines()))[-1]
    rate, steps = float(last["validation_win_rate"]), int(last["steps"])
    if deals:
        shared = re.findall(r"(--rule|--network)[= ](\S+)", " ".join(options))
        scoring = ["--agent", run / "last.npz", "--deals", deals, "--workers=1", "--json"]
        report = _solitaire(code, "evaluate", game, *map("=".join, shared), *scoring)
        rate = json.loads(report)["win_rate"]
    speed = steps / float(last["seconds"])
    print(f"{run.name}: won {rate:.1%}, {steps:,} steps, {speed:,.0f} a second", flush=True)
    return rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("game")
    parser.add_argument("--commit", help="by default, this checkout as it stands")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--score-on", metavar="A:B", help="by default, its own validation deals")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a folder to keep the runs in")
    args, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        code, folder = ROOT, args.keep or Path(scratch)
        if args.commit:
            code = Path(scratch, "code")
            subprocess.run(["git", "clone", "-q", ROOT, code], check=True)
            subprocess.run(["git", "checkout", "-q", args.commit], cwd=code, check=True)
        rates = [
            _one_run(
                code,
                args.game,
                folder / f"seed-{seed}",
                args.score_on,
                [*options, f"--seed={seed}"],
            )
            for seed in args.seeds
        ]
    print(f"mean {mean(rates):.1%}, range {min(rates):.1%} to {max(rates):.1%}")
    if rates[1:]:
        print(f"standard deviation {100 * stdev(rates):.1f} points")


if __name__ == "__main__":
    main()
