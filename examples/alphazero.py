"""AlphaZero for either game, with the Gumbel search of Danihelka et al. (2022).

    python examples/alphazero.py fortress-of-mercy
    python examples/alphazero.py mini-fortress --minutes 1

A CardGraphNet learns from nothing but its own searches. It needs the `train` extra, and
docs/planning.md explains it.
"""

import argparse
import collections
import contextlib
import math
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from solitaire_agents import compare
from solitaire_agents.networks import CardGraphNet, Soap, save_network
from solitaire_env import End, GameBatch, Rules, SolitaireEnv

GAMES, STEPS = 128, 8  # played at once, and moves in each between updates
CANDIDATES = 8  # actions considered at a node, of up to 500 with the merci
VALUE_SCALE = 50  # in logits, what all the cards are worth
DISCOUNT, LAMBDA = 0.995, 0.8
STEP_LIMIT = 600
BATCH, REUSE, MEMORY = 128, 2, 8  # a position is learnt REUSE times, within MEMORY iterations
LEARNING_RATE = 3e-3
NONE = -1  # as a child: the move has not been tried

Positions = dict[str, torch.Tensor]
clock, wins = collections.Counter(), collections.deque(maxlen=500)


@contextlib.contextmanager
def network_time() -> Iterator[None]:
    began = time.perf_counter()
    yield
    clock["network"] += time.perf_counter() - began


def inputs(games: GameBatch) -> Positions:
    arrays = games.observe("graph") | {"masks": games.masks().view(bool)}
    return {key: torch.from_numpy(array) for key, array in arrays.items()}


def softmax(logits: np.ndarray) -> np.ndarray:
    return torch.from_numpy(logits).softmax(-1).numpy()


class Search:
    """A search of many games at once. Their trees are one batch, where game i's root is node i.

    A node is a position. Lines that meet share a node, so that the network sees it only once.
    """

    def __init__(
        self, net: CardGraphNet, roots: GameBatch, simulations: int, noise: float, seed: int
    ) -> None:
        self.net, self.noise, self.rng = net, noise, np.random.default_rng(seed)
        self.roots = np.arange(len(roots))
        size = len(roots) * (1 + simulations)
        self.tree = roots[np.resize(self.roots, size)]
        self.nodes = {place: place[0] for place in enumerate(roots.keys().tolist())}
        self.values, self.over = np.zeros(size), np.zeros(size, bool)
        # The edges: each node has a row, and each of its candidate actions a column.
        self.actions, self.visits = np.zeros((2, size, CANDIDATES), int)
        self.logits, self.rewards, self.returns = np.zeros((3, size, CANDIDATES))
        self.children = np.full((size, CANDIDATES), NONE)

        # Sequential halving: each phase shares its simulations among the best of the one before.
        root_logits, scores = self.expand(self.roots, roots)
        left, phases = scores > -1e8, int(np.log2(CANDIDATES))
        for phase, turns in enumerate(np.array_split(range(simulations), phases), 1):
            for _ in turns:
                self.simulate(np.where(left, self.visits[self.roots], np.inf).argmin(1))
            left &= self.visits[self.roots] > 0
            ranks = np.where(left, scores + self.advantages(self.roots), -np.inf)
            left &= (-ranks).argsort(1).argsort(1) < CANDIDATES >> phase

        #: The action to play, the improved policy, and the value of playing that action.
        chosen = self.roots, left.argmax(1)
        root_logits[self.roots[:, None], self.actions[self.roots]] += self.advantages(self.roots)
        self.action, self.policy = self.actions[chosen], softmax(root_logits)
        self.value = self.returns[chosen] / self.visits[chosen]

    def expand(self, nodes: np.ndarray, games: GameBatch) -> tuple[np.ndarray, np.ndarray]:
        """Add nodes, with candidates sampled by the Gumbel-top-k trick, best first."""
        seen = inputs(games)
        with network_time(), torch.no_grad():
            logits, values = self.net(seen, seen["masks"])
        gumbel = -torch.log(-torch.log(torch.rand_like(logits).clamp_min(1e-9)))
        scores, actions = (logits + self.noise * gumbel).topk(CANDIDATES)
        self.tree[nodes], self.over[nodes] = games, games.end != End.PLAYING
        self.actions[nodes], self.logits[nodes] = actions, logits.gather(1, actions)
        self.values[nodes] = values.numpy() * ~self.over[nodes]
        return logits.numpy(), scores.numpy()

    def advantages(self, nodes: np.ndarray) -> np.ndarray:
        """What the search adds to each candidate's logit. One that was not tried gets 0."""
        visits = self.visits[nodes]
        q, total = self.returns[nodes] / np.maximum(visits, 1), visits.sum(1)
        priors = softmax(np.where(visits > 0, self.logits[nodes], -1e9))
        value = (self.values[nodes] + total * (priors * q).sum(1)) / (1 + total)
        return VALUE_SCALE * (q - value[:, None]) * (visits > 0)

    def simulate(self, edges: np.ndarray) -> None:
        """From these edges of the roots, go down each tree to a leaf, and back its value up."""
        games = nodes = self.roots
        path, leaves = [], np.empty((2, len(games)), int)
        while len(games):
            path.append((games, nodes, edges))
            leaves[:, games] = nodes, edges
            children = self.children[nodes, edges]
            # Lines that share nodes can go round in a circle, so a depth of 20 ends the descent.
            onward = (children != NONE) & ~self.over[children] & (len(path) < 20)
            games, nodes = games[onward], children[onward]
            policy = softmax(self.logits[nodes] + self.advantages(nodes))
            visits = self.visits[nodes]
            shortfall = policy - visits / (1 + visits.sum(1, keepdims=True))
            edges = np.where(self.logits[nodes] > -1e8, shortfall, -np.inf).argmax(1)

        returns = self.values[self.follow(*leaves)]
        for games, nodes, edges in reversed(path):
            returns[games] = self.rewards[nodes, edges] + DISCOUNT * returns[games]
            self.returns[nodes, edges] += returns[games]
            self.visits[nodes, edges] += 1

    def follow(self, parents: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """Play an edge in each tree, and return the nodes reached, which are added if new."""
        # A reshuffle before every move makes the search fair: it never sees the true stock.
        games = self.reshuffled(self.tree[parents])
        stock = games.unseen.sum(1)
        self.rewards[parents, edges] = games.step(self.actions[parents, edges])
        count, places = len(self.nodes), enumerate(games.keys().tolist())
        nodes = np.array([self.nodes.setdefault(place, len(self.nodes)) for place in places])
        if (new := nodes >= count).any():
            self.expand(nodes[new], games[new])
        # A draw keeps no child, so each visit turns another card and its value is their mean.
        self.children[parents, edges] = np.where(games.unseen.sum(1) < stock, NONE, nodes)
        return nodes

    def reshuffled(self, games: GameBatch) -> GameBatch:
        """Each with a random card on top of its stock, which no other game in the batch affects."""
        chance = (games.keys() / 2**64 + self.rng.random()) % 1
        totals = games.unseen.cumsum(1)
        cards = (totals > (chance * totals[:, -1])[:, None]).argmax(1)
        return games.determinize(0, next_cards=np.where(totals[:, -1], cards, -1))


def self_play(net: CardGraphNet, rules: Rules, simulations: int, seed: int) -> Iterator[Positions]:
    """Some moves of each game at a time, as inputs with a `policy` and a `value` to learn."""
    rng = np.random.default_rng(seed)
    games = GameBatch.from_deals(rules, rng.integers(2**20, 2**31, GAMES))
    ages, steps, outcomes = np.zeros(GAMES, int), [], []
    while True:
        while (ended := (games.end != End.PLAYING) | (ages == STEP_LIMIT)).any():
            wins.extend(games.end[ended] == End.WON)
            deals = rng.integers(2**20, 2**31, ended.sum())  # training deals
            games[ended], ages[ended] = GameBatch.from_deals(rules, deals), 0
        search = Search(net, games, simulations, noise=1, seed=rng.integers(2**63))
        steps.append(inputs(games) | {"policy": torch.from_numpy(search.policy)})
        rewards, ages = games.step(search.action), ages + 1
        outcomes.append((search.value, rewards, (games.end == End.PLAYING) & (ages < STEP_LIMIT)))
        if len(steps) < STEPS:
            continue

        # Lambda returns: each search's value, mixed with what the later searches found.
        later = None
        for step, (value, rewards, goes_on) in zip(steps[::-1], outcomes[::-1], strict=True):
            if later is not None:
                value = value + LAMBDA * goes_on * (rewards + DISCOUNT * later - value)
            step["value"], later = torch.from_numpy(value).float(), value
        yield joined(steps)
        steps, outcomes = [], []


def joined(parts: Sequence[Positions]) -> Positions:
    return {key: torch.cat([part[key] for part in parts]) for key in parts[0]}


def train(
    rules: Rules, minutes: float, simulations: int, iterations: int = 10**9, seed: int = 0
) -> CardGraphNet:
    """Until either budget is spent. A seed gives the same network only if time is not the limit."""
    torch.manual_seed(seed)
    net, memory = CardGraphNet(rounds=3), collections.deque(maxlen=MEMORY)
    optimizer, games = Soap(net.parameters()), self_play(net, rules, simulations, seed)
    next(games)  # compiles the kernels, which the budget leaves out
    began, clock["network"] = time.perf_counter(), 0
    for iteration in range(1, iterations + 1):
        spent = max((iteration - 1) / iterations, (time.perf_counter() - began) / 60 / minutes)
        if spent >= 1:
            break
        memory.append(next(games))
        positions = joined(memory)
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * min(1, 2 * (1 - spent))
        for rows in torch.randint(len(positions["value"]), (REUSE * GAMES * STEPS // BATCH, BATCH)):
            batch = {key: array[rows] for key, array in positions.items()}
            with network_time():
                logits, values = net(batch, batch["masks"])
                policy_loss = -(batch["policy"] * logits.log_softmax(1)).sum(1).mean()
                value_loss = (values - batch["value"]).square().mean()
                optimizer.zero_grad()
                (policy_loss + 20 * value_loss).backward()
                optimizer.step()
        if iteration % 10 == 0 and wins:
            print(f"{iteration * GAMES * STEPS:,} moves: won {np.mean(wins):.1%}", flush=True)
    print(f"{clock['network'] / (time.perf_counter() - began):.0%} of the time was in the network")
    return net


class Searcher:
    """The network with its search, as a planner that `evaluate` and `compare` can score."""

    def __init__(self, net: CardGraphNet, simulations: int, seed: int = 0) -> None:
        self.net, self.simulations, self.seed = net, simulations, seed

    def plan(self, games: GameBatch, ids: np.ndarray) -> np.ndarray:
        return Search(self.net, games, self.simulations, noise=0, seed=self.seed).action


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("game", help="fortress-of-mercy, marie-rose, mini-fortress or mini-rose")
    budget = parser.add_mutually_exclusive_group()
    budget.add_argument("--steps", type=int, default=380_000, help="moves of self-play")
    budget.add_argument("--minutes", type=float, help="instead; no seed can repeat such a run")
    parser.add_argument("--simulations", type=int, default=12, help="for each move")
    parser.add_argument("--deals", default="10000:11000", help="to score it on")
    parser.add_argument("--out", help="a new .npz file; by default one under runs/")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    minutes, iterations = math.inf, math.ceil(args.steps / GAMES / STEPS)
    if args.minutes is not None:
        minutes, iterations = args.minutes, 10**9
    if min(minutes, iterations, args.simulations) <= 0:
        parser.error("--steps, --minutes and --simulations must be above 0")

    name = args.out or time.strftime(f"runs/alphazero-%Y%m%d-%H%M%S-seed{args.seed}.npz")
    out = Path(name).expanduser()
    try:  # now, so that no mistake is found only after training
        rules = Rules.named(args.game)
        SolitaireEnv(rules=rules, deals=args.deals)
        if out.exists():
            parser.error(f"{out} exists: choose another --out, or delete it")
        save_network(CardGraphNet(), rules, out)
        out.unlink()
    except (OSError, ValueError) as error:
        parser.error(str(error))

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # unlikely actions make tiny numbers, which are slow to multiply
    net = train(rules, minutes, args.simulations, iterations, args.seed)
    save_network(net, rules, out)
    print(f"Saved {out}")
    players = {"network": out, "search": Searcher(net, args.simulations, args.seed)}
    print(compare(rules, players, args.deals))
