"""Solves the reference deals at 2 s each: `python tests/against_solvitaire.py`."""

from collections import Counter, defaultdict

from test_referee import lines

from solitaire_env import Game, solve

if __name__ == "__main__":
    sets = defaultdict(Counter)
    for rules, line in lines("verdicts-solvitaire.jsonl.gz"):
        ours = solve(Game.from_position(rules, line["start"]), max_seconds=2).verdict
        counts = sets[line["set"]]
        counts["deals"] += 1
        counts["we decide"] += ours != "unknown"
        counts["Solvitaire decides"] += line["verdict"] != "unknown"
        counts["contradictions"] += {ours, line["verdict"]} == {"winnable", "unwinnable"}
    for name, counts in sets.items():
        print(name, dict(counts))
