"""Trains `search-v2`: the graph network that judges its candidates and its rollouts' ends.

    python agents/scripts/train_search_v2.py

A search plays games. In each turn it also begins a branch at an afterstate that it passed over, and
the branches draw the same cards as the game. So the luck of the draws cancels from the difference
between their values, which the network learns by TD(lambda). The weights go to search.npz.
"""

import argparse
import copy
from pathlib import Path

import numpy as np
import torch
from grow_network import deepened
from torch import Tensor

from solitaire_agents import compare, load_agent
from solitaire_agents.networks import CardGraphNet, Soap, load_network
from solitaire_agents.networks.building import arrays_of
from solitaire_agents.search.card_value import COUNTS_SHARE, uncovered_cards
from solitaire_agents.search.rollouts import CONSOLATION, is_first
from solitaire_agents.search.turns import TurnSearch
from solitaire_agents.storage.weights import Weights
from solitaire_env import Rules
from solitaire_env.encodings.graph import Graph
from solitaire_env.engine import board, calls
from solitaire_env.engine.moves import DRAW_MOVE
from solitaire_env.engine.state import STATE, Array, join_records
from solitaire_env.solver.searcher import hashes_along
from solitaire_env.solver.solve import winning_line

RULES = Rules.named("marie-rose")
GRAPH, RNG = Graph(RULES), np.random.default_rng(0)
FIRST_DEAL, GAMES, GAMES_AT_ONCE, WIDTH, BRANCHES = 3_000_000, 26_000, 2000, 150, 4
LEARNING_RATE, TURNS_A_BATCH, AVERAGING = 0.002, 100, 0.004
GAME_LAMBDA, BRANCH_LAMBDA, DIFFERENCE_WEIGHT = 0.85, 0.75, 100
# An afterstate. `game` is the row of the game's own in that turn. `next` is the row that follows,
# or 0 where a branch was dropped. After the last turn there is an `outcome` instead.
ROW = np.dtype(
    [("state", STATE), ("logit", "f4"), ("game", "i4"), ("next", "i4"), ("outcome", "f4")],
    align=True,
)


def rivals(nodes: Array) -> Array:
    """Nodes near the best, and unlike one another, in a random order that favours the better."""
    order = np.argsort(-nodes["value"])
    order = order[nodes["value"][order] > nodes["value"].max() - 1.1]
    states = nodes["state"][order]
    waste = states["pile_hash"][:, len(RULES.piles)]
    keys = np.stack([waste, waste ^ states["ready"], waste ^ uncovered_cards(states)])
    order = order[is_first(RNG.choice(keys, p=[0.4, 0.2, 0.4]))][1:12]
    return order[np.argsort(RNG.exponential(np.exp(-nodes["value"][order] / 0.25)))]


def play(search: TurnSearch, deal: int, rows: list[Array]) -> None:
    """Add a row for each afterstate of one game and of its branches."""
    lines = [(np.zeros(1, ROW), board.dealt(RULES, deal))]  # the game, then the newest branch
    for _ in range(RULES.stock_size - 1):
        game, reached = len(rows), dict[int, tuple[int, Array]]()
        if not -2.4 < lines[0][0]["logit"][0] < 4.2:
            lines = lines[:1]
        for before, states in lines[: 1 + BRANCHES]:
            nodes = search.afterstates(states)
            best = int(nodes["value"].argmax())
            begins_branch = not reached and -2 < nodes["value"][best] < 3.3
            for node in [best, *(rivals(nodes) if begins_branch else ())]:
                moves = search.moves_that_cannot_wait(node, states)
                if (position := int(hashes_along(states, moves)[-1])) not in reached:
                    reached[position] = len(rows), board.clone(states)
                    calls.replay(reached[position][1], np.append(moves, np.int32(DRAW_MOVE)))
                    row = nodes["state"][node], nodes["value"][node], game, 0, np.nan
                    rows.append(np.array([row], ROW))
                if node == best:
                    before["next"] = reached[position][0]
                elif len(reached) > 1:
                    break
        lines = [(rows[number], states) for number, states in reached.values()]
    for last, states in lines:
        won = winning_line(RULES, states, 4000)
        last["outcome"] = 1 if won else CONSOLATION * states["home"][0] / RULES.cards


def logits_of(net: CardGraphNet, rows: Array) -> Tensor:
    seen = {key: torch.tensor(each) for key, each in GRAPH.observe(rows["state"].copy()).items()}
    no_moves = torch.zeros(seen["moves"].shape[:2], dtype=torch.bool)
    return net(seen, no_moves)[1] + torch.tensor(COUNTS_SHARE * rows["logit"])


def returns(rows: Array, values: Array) -> Array:
    """The game's lambda-return, plus for a branch that of its difference from the game."""
    games, outcomes = rows["game"], rows["outcome"]
    gaps = values - values[games]
    of_game = outcomes[games]
    of_gap = np.where(np.isnan(outcomes), gaps, outcomes - of_game)
    for row in np.flatnonzero(rows["next"])[::-1]:
        after = rows["next"][row]
        of_game[row] = values[after] + GAME_LAMBDA * (of_game[after] - values[after])
        of_gap[row] = gaps[after] + BRANCH_LAMBDA * (of_gap[after] - gaps[after])
    return of_game[games] + of_gap


def loss_of(net: CardGraphNet, rows: Array, targets: Array) -> Tensor:
    """As in logistic regression, a logit's gradient is the error of its probability. The part of
    that error which a turn's rows do not share counts for far more, since it decides the move."""
    logits, turn = logits_of(net, rows), np.unique(rows["game"], return_inverse=True)[1]
    errors = logits.detach().sigmoid().numpy() - targets
    shared = (np.bincount(turn, errors) / np.bincount(turn))[turn]
    return (logits * torch.tensor(shared + DIFFERENCE_WEIGHT * (errors - shared))).mean()


def main(share: float, deals: str) -> None:
    old, games = load_agent("search-v1"), round(GAMES * share)
    card = {key: value for key, value in old.card.items() if key not in ("name", "score")}
    card |= {"postpones": True, "began_by_imitation": True}
    search = TurnSearch(old.network, WIDTH)
    net = deepened(load_network("graph-v1", RULES), (2, 2, 2, 2))
    for weights in net.value[-1].parameters():
        weights.detach().zero_()
    mean, optimizer, steps = copy.deepcopy(net).requires_grad_(False), Soap(net.parameters()), 0
    for played in range(0, games, GAMES_AT_ONCE):
        found, count = list[Array](), min(GAMES_AT_ONCE, games - played)
        for deal in range(count):
            play(search, FIRST_DEAL + played + deal, found)
        rows = join_records(found)
        logits = torch.tensor(rows["logit"])
        if steps:
            parts = np.array_split(rows, 1 + len(rows) // 500)
            logits = torch.cat([logits_of(mean, part) for part in parts])
        targets = returns(rows, logits.sigmoid().numpy())

        followed = np.flatnonzero((rows["next"] > 0) | np.isfinite(rows["outcome"]))
        turns = np.split(followed, 1 + np.flatnonzero(np.diff(rows["game"][followed])))
        turns = [turns[number] for number in RNG.permutation(len(turns)) if len(turns[number]) > 1]
        for first in range(0, len(turns), TURNS_A_BATCH):
            steps, left = steps + 1, 1.02 - (played + count * first / len(turns)) / games
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(1, steps / 50, left / 0.7)
            batch = np.concatenate(turns[first : first + TURNS_A_BATCH])
            optimizer.zero_grad()
            loss_of(net, rows[batch], targets[batch]).backward()
            optimizer.step()
            for average, latest in zip(mean.parameters(), net.parameters(), strict=True):
                average.lerp_(latest.detach(), max(AVERAGING, 1 / steps))
        card["graph_games"] = played + count
        Weights(card, old.weights.arrays, graph=arrays_of(mean)).write(Path("search.npz"))
        print(f"Learnt from {played + count:,} of {games:,} games.", flush=True)
    print(compare(RULES, {"yours": "search.npz", "shipped": "search-v2"}, deals))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--share", type=float, default=1.0, help="of the full run's games")
    parser.add_argument("--deals", default="10000:11000", help="to score it on")
    main(**vars(parser.parse_args()))
