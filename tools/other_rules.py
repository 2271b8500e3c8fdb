"""Prints the table in docs/baselines.md of `graph` on rules that it was not trained on.

python tools/other_rules.py
"""

from solitaire_agents import evaluate, solve_deals
from solitaire_env import Rules

DEALS, STATES = range(10_000, 10_200), 100_000
VARIANTS = [
    *map(Rules.named, ("fortress", "streets-and-alleys", "beleaguered-castle")),
    *map(Rules.named, ("forty-thieves", "josephine")),
    Rules.named("fortress-of-mercy", runs=False),
    Rules.named("fortress-of-mercy", runs_to_empty=True),
    Rules.named("fortress-of-mercy", merci_target="own"),
    Rules.named("fortress-of-mercy", merci=2),
    Rules.named("marie-rose", runs_to_empty=False),
    Rules.named("marie-rose", match="any"),
]


def main() -> None:
    print("| rules | `greedy` | `graph-v0` | proved winnable | undecided |")
    print("|---|---|---|---|---|")
    for rules in VARIANTS:
        rates = [evaluate(rules, name, DEALS).win_rate for name in ("greedy", "graph-v0")]
        found = [one.verdict for one in solve_deals(rules, DEALS, max_states=STATES).values()]
        rates += [found.count(verdict) / len(DEALS) for verdict in ("winnable", "unknown")]
        print(f"| {rules} | {' | '.join(f'{rate:.1%}' for rate in rates)} |", flush=True)


if __name__ == "__main__":
    main()
