"""Trains `graph-v3` in Fortress of Mercy: a deeper `graph-v2`, taught by exact labels beside PPO.

    python agents/scripts/exact_labels.py

Most lost games are lost early, by a move into a dead end. PPO needs a whole game to learn that of
one move, while a short search proves it of twenty. So beside PPO's games, the policy plays openings
in which its likeliest moves are labelled, and it learns to rank the dead ends last. This is an
algorithm as any user would write one: it needs only the names that the manual gives.
"""

import argparse
import collections
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from grow_network import deepened, grown, train_further
from torch import Tensor

from solitaire_agents import compare
from solitaire_agents.algorithms import PPO, Minibatch
from solitaire_agents.networks import likeliest_actions, load_network
from solitaire_env import End, GameBatch

GAME = "fortress-of-mercy"
WIDTH = 64
#: How many rounds each of `graph-v2`'s becomes. Its last two had learnt little.
PARTS = (3, 3, 4, 5, 5, 0, 1)
STEPS = 5_000_000
SETTINGS: dict[str, Any] = {
    "envs": 128,
    "batch": 64,
    "sample_share": 0.25,
    "decided_at": 0.8,
    "play_out": 0.1,
    "learning_rate": 0.001,
    "decay": 0.9,
    "entropy": 0.004,
}

MERCI, MERCIS_LEFT = 5, 6  # a type of move, and a column of the table, in the graph observation
MASKED = -1e9
OPENINGS = 512  # played side by side
SURE = 0.8  # the share of the cards that the critic expects of a game that it is sure to win
LIKELIEST, OTHER_MERCIS = 3, 15
# How many positions a search may try. Nearly every lost position has fewer than 3,000 once the
# merci is spent, and most have fewer than 500. With the merci in hand there are ten times as many.
QUICK, THOROUGH, WITH_MERCI = 500, 3000, 20_000

Positions = dict[str, Tensor]  # a graph observation, with masks and labels under further keys


class WithExactLabels(PPO):
    is_taught = True

    class Hyperparameters(PPO.Hyperparameters):
        labelled_batch = 192
        reuse = 4.0  # how often a labelled position is learnt from, on average
        choice_weight = 3.0
        ranking_weight = 0.07  # of each pair of a dead end and another move

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.openings = self.new_openings(OPENINGS)
        self.recent: collections.deque[Positions] = collections.deque(maxlen=64)
        self.draws_left = 0.0

    def learn(self) -> dict[str, float]:
        while self.draws_left <= 0:
            self.recent.append(self.label_and_play())
            self.draws_left += self.hyperparameters.reuse * len(self.recent[-1]["dead"])
        self.buffer = {
            key: torch.cat([each[key] for each in self.recent]) for key in self.recent[0]
        }
        return super().learn()

    def losses(self, batch: Minibatch, log_probs: Tensor, values: Tensor) -> dict[str, Tensor]:
        settings = self.hyperparameters
        rows = torch.randint(len(self.buffer["dead"]), (settings.labelled_batch,))
        seen = {key: array[rows].to(self.device) for key, array in self.buffer.items()}
        self.draws_left -= len(rows)
        logits, _ = self.forward(seen, seen["masks"])
        terms = {
            "choice_loss": settings.choice_weight * choice_loss(logits, seen),
            "ranking_loss": settings.ranking_weight * ranking_loss(logits, seen),
        }
        # These positions are not the minibatch's, so each of its steps bears their mean.
        terms = {name: term.mean().expand_as(values) for name, term in terms.items()}
        return super().losses(batch, log_probs, values) | terms

    def new_openings(self, count: int) -> GameBatch:
        """Training deals. Half begin with random moves other than mercis, as puzzles do."""
        games = GameBatch.from_deals(GAME, self.rng.integers(2**20, 10**15, count))
        lengths = self.rng.integers(-6, 8, count)
        for step in range(lengths.max(initial=0)):
            allowed = games.masks() & (games.observe("graph")["moves"][..., 3] != MERCI)
            rows = np.flatnonzero(allowed.any(1) & (lengths > step))
            moved = games[rows]
            moved.step((allowed[rows] * (1 + self.rng.random(allowed[rows].shape))).argmax(1))
            games[rows] = moved
        return games

    @torch.no_grad()
    def label_and_play(self) -> Positions:
        """Take a step in each opening. Returns the positions in which the choice matters."""
        games = self.openings
        seen = {key: torch.from_numpy(array) for key, array in games.observe("graph").items()}
        seen["masks"] = torch.from_numpy(games.masks()).bool()
        logits, values = (each.cpu() for each in self.forward(seen, seen["masks"]))
        is_sure = values + torch.from_numpy(games.cards_home) / games.rules.cards > SURE
        # A few of the sure positions are labelled too, since the critic can be wrong.
        seen |= labels(games, seen, logits, ~is_sure | (torch.rand(len(games)) < 0.1))
        is_open = seen["asked"] & ~seen["dead"]
        is_lost = seen["asked"].any(1) & ~is_open.any(1)

        # The opening goes on by a move that is not known to lose.
        logits = logits.masked_fill(seen["dead"] & ~is_lost[:, None], MASKED)
        sampled = torch.multinomial(logits.softmax(1), 1)[:, 0]
        is_sampled = torch.rand(len(games)) < 0.5
        games.step(torch.where(is_sampled, sampled, likeliest_actions(logits, seen)).numpy())
        stop_chance = torch.where(is_sure, 0.5, 0.08 * (seen["table"][:, MERCIS_LEFT] == 0))
        ends = (is_lost | (torch.rand(len(games)) < stop_chance)).numpy()
        ends |= games.end != End.PLAYING
        games[ends] = self.new_openings(int(ends.sum()))

        matters = seen["dead"].any(1) & ~is_lost
        return {key: array[matters] for key, array in seen.items()}


def labels(games: GameBatch, seen: Positions, logits: Tensor, rows: Tensor) -> Positions:
    """For some rows, which actions were `asked` about, and which of those are `dead` ends."""
    allowed = seen["masks"] & (rows & (seen["masks"].sum(1) > 1))[:, None]
    mercis = allowed & (seen["moves"][..., 3] == MERCI)
    has_merci = mercis.any(1, keepdim=True)
    first = highest(logits, mercis, LIKELIEST)
    # The others are sampled at a high temperature, by the Gumbel top-k trick.
    noisy = logits / 2.5 - torch.empty_like(logits).exponential_().log()
    others = highest(noisy, mercis & ~first, OTHER_MERCIS)
    ordinary = torch.where(has_merci, highest(logits, allowed & ~mercis, LIKELIEST), allowed)

    dead = dead_ends(games, first | (ordinary & ~has_merci), THOROUGH)
    is_hard = dead.any(1, keepdim=True)
    dead |= dead_ends(games, others & is_hard, THOROUGH)
    dead |= dead_ends(games, others & ~is_hard, QUICK)
    dead |= dead_ends(games, ordinary & has_merci, WITH_MERCI)
    return {"asked": first | others | ordinary, "dead": dead}


def highest(scores: Tensor, among: Tensor, count: int) -> Tensor:
    best = scores.masked_fill(~among, MASKED).topk(count).indices
    return among & torch.zeros_like(among).scatter_(1, best, True)


def dead_ends(games: GameBatch, asked: Tensor, max_states: int) -> Tensor:
    rows, actions = asked.numpy().nonzero()
    children = games[rows]
    children.step(actions)
    return asked.masked_scatter(asked, torch.from_numpy(children.dead_ends(max_states)))


def choice_loss(logits: Tensor, seen: Positions) -> Tensor:
    """The negative log probability of avoiding the dead ends, and the same among the mercis.

    The second teaches which merci is best even where the policy would rather keep it.
    """
    is_merci = seen["moves"][..., 3] == MERCI
    loss = torch.zeros_like(logits[:, 0])
    for among in (seen["asked"], seen["asked"] & is_merci):
        is_open = among & ~seen["dead"]
        chance = (logits.masked_fill(~among, MASKED).softmax(1) * is_open).sum(1)
        loss -= ((chance + 0.03) / 1.03).log() * is_open.any(1)  # bounded, where the chance is 0
    return loss


def ranking_loss(logits: Tensor, seen: Positions) -> Tensor:
    """The logistic loss of each pair in which a merci that is a dead end outranks another."""
    mercis = seen["asked"] & (seen["moves"][..., 3] == MERCI)
    asked, actions = mercis.float().topk(LIKELIEST + OTHER_MERCIS)
    logits, dead = logits.gather(1, actions) * asked, seen["dead"].gather(1, actions)
    pairs = (asked * dead)[:, :, None] * (asked * ~dead)[:, None, :]
    return (F.softplus(logits[:, :, None] - logits[:, None, :]) * pairs).sum((1, 2))


def main(share: float, deals: str) -> None:
    torch.manual_seed(0)
    network = deepened(grown(load_network("graph-v2", GAME), WIDTH, 7), PARTS)
    run = train_further(
        network,
        GAME,
        algorithm=WithExactLabels,
        steps=round(STEPS * share),
        hyperparameters=SETTINGS,
    )
    print(compare(GAME, {"yours": run.path / "last.npz", "shipped": "graph-v3"}, deals))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--share", type=float, default=1.0, help="of the full run's steps")
    parser.add_argument("--deals", default="10000:11000", help="to score it on")
    main(**vars(parser.parse_args()))
