"""Improves `graph-v0` in Fortress of Mercy by expert iteration on the openings.

    python agents/scripts/expert_iteration.py --minutes 70

Nearly every lost game is lost early, by a move into a dead end: a position from which few others
can be reached, and no win. For each deal the expert grows a small tree with the policy's own moves,
finds the dead ends among the likely actions by exhaustive search, and backs up the value of each
action. The network learns to prefer the best of them. A line stops once the network is sure of a
win, which saves three quarters of the work, and later positions are taught by `graph-v0` itself so
that they are not forgotten. Nothing is searched when the trained network plays.
`train_graph.py --expert` makes `graph-v1` of the result.
"""

import argparse
import collections
import itertools
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from grow_network import grown
from torch import Tensor

from solitaire_agents.networks import (
    CardGraphNet,
    Soap,
    likeliest_actions,
    load_network,
    save_network,
)
from solitaire_agents.networks.card_graph import MASKED, MERCI
from solitaire_agents.storage.weights import Weights, read_weights
from solitaire_agents.training.hardware import tuned_torch
from solitaire_env import End, GameBatch, Rules
from solitaire_env.deals import TRAINING_DEALS
from solitaire_env.encodings.graph import MOVE_TYPE, TABLE_FACTS

RULES = Rules.named("fortress-of-mercy")
MERCIS_LEFT = [*TABLE_FACTS].index("mercis")
MOVE_COST = 1.3e-3  # about what graph-v0's move cost and discount take from a value at each move

DEALS = 256  # in each iteration
LINES = 3  # in each deal's tree: the policy's own, and two that stray from it
DEPTH = 24
AFTER_MERCI = 0.87  # the chance that a line goes on at each move once the merci is spent
SURE = 0.84  # the expected share of the cards at which a line may stop

TEMPERATURE = 0.4  # an action that is worth this much less than the best counts 1/e as much
FLOOR = 0.03  # bounds the loss where the policy is sure of a bad action
BATCH, LATE_BATCH = 160, 16
REUSE = 2  # how often a position is trained on, on average
LEARNING_RATE = 8e-4

Positions = dict[str, Tensor]  # a graph observation, with masks and targets under further keys


def dead_ends(games: GameBatch, asked: Tensor) -> Tensor:
    """Which of the asked actions lead to a dead end."""
    rows, actions = asked.numpy().nonzero()
    children = games[rows]
    children.step(actions)
    return asked.masked_scatter(asked, torch.from_numpy(children.dead_ends()))


@torch.no_grad()
def evaluated(net: CardGraphNet, games: GameBatch) -> Positions:
    """The games' observations, with the network's logits and the share of cards it expects home."""
    seen = {key: torch.from_numpy(array) for key, array in games.observe("graph").items()}
    seen["masks"] = torch.from_numpy(games.masks()).bool()
    seen["home"] = torch.from_numpy(games.cards_home).float() / RULES.cards
    parts = [taken(seen, slice(row, row + 64)) for row in range(0, len(games), 64)]
    logits, values = zip(*(net(part, part["masks"]) for part in parts), strict=True)
    return seen | {"logits": torch.cat(logits), "share": torch.cat(values) + seen["home"]}


def taken(positions: Positions, rows: Tensor | slice) -> Positions:
    return {key: array[rows] for key, array in positions.items()}


def joined(parts: list[Positions]) -> Positions:
    return {key: torch.cat([part[key] for part in parts]) for key in parts[0]}


def likeliest(logits: Tensor, among: Tensor, count: int) -> Tensor:
    best = logits.masked_fill(~among, MASKED).topk(count).indices
    return among & torch.zeros_like(among).scatter_(1, best, True)


def label(games: GameBatch, nodes: Positions) -> Positions:
    """Which of the likeliest actions were `searched`, which are `dead`, and which lines may take.

    While there is a merci only mercis are searched, since no other move can end the game.
    """
    logits, mercis = nodes["logits"], nodes["masks"] & (nodes["moves"][..., MOVE_TYPE] == MERCI)
    choices = torch.where(mercis.any(1, keepdim=True), mercis, nodes["masks"])
    searched = likeliest(logits, choices, 4)
    dead = dead_ends(games, searched)
    # Dead ends are quickly proved, so look further where the policy favours one.
    favoured = (logits.masked_fill(~searched, MASKED).softmax(1) * dead).sum(1, keepdim=True) > 0.3
    further = likeliest(logits, choices & ~searched & favoured, 20)
    searched, dead = searched | further, dead | dead_ends(games, further)
    live = (searched & ~dead) | (nodes["masks"] & ~choices)
    return {"searched": searched, "dead": dead, "live": live}


def goes_on(nodes: Positions) -> Tensor:
    """Where lines continue. The others stop, and the network's value stands for the rest."""
    chance = torch.where(nodes["table"][:, MERCIS_LEFT] > 0, 1, AFTER_MERCI)
    # Some go on although the network is sure, so that it learns when it is wrong.
    chance = torch.where(nodes["share"] > SURE, 0.3, chance)
    return torch.rand(len(chance)) < chance


def grow_trees(net: CardGraphNet, games: GameBatch) -> list[Positions]:
    """The labelled nodes of each depth, each with the `parent` and `action` that led to it."""
    levels: list[Positions] = []
    lines = torch.arange(len(games)).repeat_interleave(LINES)  # the node that each has reached
    parents = actions = torch.zeros(len(games), dtype=torch.long)
    while len(games):
        nodes = evaluated(net, games) | {"parent": parents, "action": actions}
        over = torch.from_numpy(games.end != End.PLAYING)
        nodes["share"] = torch.where(over, nodes["home"], nodes["share"])
        nodes["masks"] &= (goes_on(nodes) & ~over)[:, None] & (len(levels) < DEPTH)
        nodes |= label(games, nodes)
        levels.append(nodes)

        # The first line at a node takes the likeliest live action, and the others take any.
        lines, width = lines[nodes["live"].any(1)[lines]], nodes["live"].shape[1]
        logits = nodes["logits"].masked_fill(~nodes["live"], MASKED)
        strays = torch.multinomial((logits[lines] / 2).softmax(1), 1)[:, 0]
        is_first = lines.diff(prepend=torch.tensor([-1])) > 0
        chosen = torch.where(is_first, likeliest_actions(logits, nodes)[lines], strays)
        edges, lines = (lines * width + chosen).sort().values.unique(return_inverse=True)
        parents, actions = edges // width, edges % width
        games = games[parents.numpy()]
        games.step(actions.numpy())
    return levels


def back_up(levels: list[Positions]) -> None:
    """Give each node its action values `q`, NaN where unknown, and the policy's `target` value."""
    for nodes, children in zip(levels[::-1], [None, *levels[:0:-1]], strict=True):
        q = torch.full_like(nodes["logits"], np.nan)
        if children:
            q[children["parent"], children["action"]] = children["target"] - MOVE_COST
        # A searched action that no line took counts as dead, or as neither better nor worse.
        usual = (nodes["logits"].masked_fill(q.isnan(), MASKED).softmax(1) * q.nan_to_num()).sum(1)
        q = torch.where(nodes["searched"] & q.isnan(), usual[:, None], q)
        nodes["q"] = q = torch.where(nodes["dead"], nodes["home"][:, None], q)
        mean = (nodes["logits"].masked_fill(q.isnan(), MASKED).softmax(1) * q.nan_to_num()).sum(1)
        nodes["target"] = torch.where(nodes["searched"].any(1), mean, nodes["share"])


def choice_loss(logits: Tensor, goodness: Tensor, among: Tensor) -> Tensor:
    """For each row, -log of the probability of a good action among some, or 0 if none is good."""
    goodness = torch.where(among, goodness, 0)
    chance = (logits.masked_fill(~among, MASKED).softmax(1) * goodness).sum(1)
    return -((chance + FLOOR) / (1 + FLOOR)).log() * goodness.any(1)


def losses(logits: Tensor, shares: Tensor, nodes: Positions) -> Tensor:
    """For each node, the losses from the action values, from the dead ends, and of its value."""
    q = nodes["q"].nan_to_num(-1)
    goodness = ((q - q.amax(1, keepdim=True)) / TEMPERATURE).exp()
    action = choice_loss(logits, goodness, ~nodes["q"].isnan())
    dead_end = choice_loss(logits, (~nodes["dead"]).float(), nodes["searched"])
    return torch.stack([action, 0.5 * dead_end, (shares - nodes["target"]) ** 2], 1)


def worth_learning(levels: list[Positions]) -> Positions:
    """A sample of the nodes that favours those with a large loss, weighted to stay unbiased."""
    nodes = joined(levels)
    nodes = taken(nodes, nodes["searched"].any(1))
    nodes["losses"] = losses(nodes.pop("logits"), nodes["share"], nodes)
    chance = (nodes["losses"].sum(1) / 0.4).clamp(0.1, 1)
    return taken(nodes | {"weight": 1 / chance}, torch.rand(len(chance)) < chance)


def late_positions(net: CardGraphNet, games: GameBatch) -> Positions:
    """The positions of the network's own games in which it is sure of a win, with its outputs."""
    kept: list[Positions] = []
    while len(games) and len(kept) < 200:
        nodes = evaluated(net, games)
        kept.append(taken(nodes, nodes["share"] > SURE))
        games.step(torch.multinomial(nodes["logits"].softmax(1), 1)[:, 0].numpy())
        games = games[games.end == End.PLAYING]
    return joined(kept)


def loss_of(net: CardGraphNet, nodes: Positions, late: Positions) -> Tensor:
    logits, values = net(nodes, nodes["masks"])
    log_probs = logits.log_softmax(1).clamp_min(-30)
    entropy = -(log_probs.exp() * log_probs).sum(1)
    each = losses(logits, values + nodes["home"], nodes).sum(1) - 0.004 * entropy
    opening = (each * nodes["weight"]).mean()

    logits, values = net(late, late["masks"])
    imitation = -(late["logits"].softmax(1) * logits.log_softmax(1)).sum(1)
    return opening + (0.1 * imitation + 2 * (values + late["home"] - late["share"]) ** 2).mean()


def new_games(count: int, rng: np.random.Generator) -> GameBatch:
    return GameBatch.from_deals(RULES, rng.integers(TRAINING_DEALS.start, 2**31, count))


def minibatches(positions: Positions, size: int) -> Iterator[Positions]:
    while True:
        yield taken(positions, torch.randint(len(positions["masks"]), (size,)))


def save(net: CardGraphNet, path: Path, **facts: object) -> None:
    """As an agent, whose card says how it was made."""
    save_network(net, RULES, path)
    saved = read_weights(path)
    Weights(saved.card | facts | {"began_by_imitation": True}, saved.arrays).write(path)


def train(minutes: float, width: int, out: Path, seed: int) -> None:
    torch.manual_seed(seed)
    rng, began = np.random.default_rng(seed), time.monotonic()
    command = f"python agents/scripts/expert_iteration.py --{minutes=:g} --{width=} --{seed=}"
    net = load_network("graph-v0", RULES)
    late = minibatches(late_positions(net, new_games(400, rng)), LATE_BATCH)
    net = grown(net, width, len(net.rounds))
    optimizer, updates = Soap(net.parameters()), 0
    recent: collections.deque[Positions] = collections.deque(maxlen=16)
    for iteration in itertools.count(1):
        levels = grow_trees(net, new_games(DEALS, rng))
        back_up(levels)
        recent.append(worth_learning(levels))
        batches = minibatches(joined([*recent]), BATCH)
        left = max(0, 1 - (time.monotonic() - began) / 60 / minutes)
        for _ in range(REUSE * len(recent[-1]["masks"]) // BATCH):
            updates += 1
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(updates / 100, 1.5 * left, 1)
            optimizer.zero_grad()
            loss_of(net, next(batches), next(late)).backward()
            torch.nn.utils.clip_grad_norm_(net.parameters(), 1)
            optimizer.step()
        save(net, out, command=command, steps=updates * BATCH, seconds=round(time.process_time()))
        action, dead_end, value = recent[-1]["weight"] @ recent[-1]["losses"] / DEALS
        print(
            f"{iteration * DEALS} deals, {updates} updates, {time.process_time():.0f} s of CPU: "
            f"cards home {levels[0]['target'].mean():.3f}, "
            f"losses a deal {action:.3f} action, {dead_end:.3f} dead end, {value:.3f} value",
            flush=True,
        )
        if not left:
            return


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=70)
    parser.add_argument("--width", type=int, default=48, help="an even number, 32 or more")
    parser.add_argument("--out", type=Path, default="expert.npz")
    parser.add_argument("--seed", type=int, default=0)
    with tuned_torch(threads=1):
        train(**vars(parser.parse_args()))
