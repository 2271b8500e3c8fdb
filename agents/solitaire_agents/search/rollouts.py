"""A turn's search that looks past the draw, by rollouts.

The value network errs most about moves that cannot be taken back: how many cards to play from the
waste, and which to send home. So the best afterstate of each such choice is played on for some
turns by a narrow search, with cards sampled from the unseen ones, and the best mean outcome wins.
All candidates get the same cards, and each drops out once it is unlikely to beat the leader.

The constants were tuned on validation deals, against longer and wider rollouts.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Rules
from solitaire_env.engine.jit import inline, kernel
from solitaire_env.engine.machine import i64
from solitaire_env.engine.moves import DRAW_MOVE, play
from solitaire_env.engine.state import SLOTS, STATE, Array, State, position_hash
from solitaire_env.solver.searcher import Searcher
from solitaire_env.support.checks import whole_number

from .kernels import Memory, search_from
from .turns import TurnSearch, ValueNetwork

#: What a lost game is worth to the value network, times its share of the cards home.
CONSOLATION = 0.3

# Rollouts gain next to nothing where the logit is outside these bounds.
_UNDECIDED = (-1.8, 3.0)

MOST_CANDIDATES = 8
# How many logits a candidate may trail the best by. It is fewer if a better one has the same waste.
MARGIN, _MARGIN_WITH_SAME_WASTE = 1.0, 0.15

# A rollout lasts `_TURNS` turns. From a stock of `_TO_THE_END` cards it goes on to the solver.
_TURNS, _TO_THE_END, _WIDTH, _SOLVER_STATES = 5, 12, 30, 600
# Multiples of these, modulo 1, pick each turn's card. They spread more evenly than random numbers.
_STRIDES = np.sqrt([2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31])

# The race. A candidate stays while `_ERRORS` standard errors more would put it `_WORTHWHILE` ahead.
_ROUND, _ERRORS, _WORTHWHILE = 2, 2.0, 0.005
# Until there are rollouts enough to tell, two outcomes are taken to differ by this many logits.
_PRIOR_SPREAD = 0.14


class RolloutSearch(TurnSearch):
    """Its `plan` gives each of a turn's best afterstates up to `rollouts` rollouts."""

    solved_stock = 1  # the last card is known, since all the others have been seen
    _prior_rollouts = 3  # a candidate's own value counts as this many

    def __init__(self, network: ValueNetwork, width: int, rules: Rules, rollouts: int) -> None:
        super().__init__(network, width)
        self._rules, self._rollouts = rules, whole_number("rollouts", rollouts, 0)
        self._narrow = TurnSearch(network, _WIDTH)
        self._solver = Searcher(rules, max_states=_SOLVER_STATES)

    def _choose(self, states: Array) -> int:
        best, count = self._search(states)
        stock, logit = int(states["stock"][0]), self._nodes["value"].item(best)
        if not self._is_open(stock, logit):
            return best
        return self._race(*self._candidates(states, count), stock)

    def _judge(self, afterstates: Array) -> Array:
        """Each logit, corrected by the rollouts of the best node with its waste and cards home.

        There is no race, so that a few rollouts give a noisy estimate and not a biased one.
        """
        logits, states = afterstates["value"].astype(float), afterstates["state"]
        stock, best = int(states["stock"][0]), logits.max()
        choices = states["pile_hash"][:, len(self._rules.piles)] ^ states["home"]
        nodes = np.argsort(-logits, kind="stable")
        nodes = nodes[is_first(choices[nodes]) & (logits[nodes] > best - MARGIN)]
        if len(nodes) == 1 or not self._is_open(stock, best):
            return logits
        # Each position gets other cards, so that a learner can average their luck away.
        numbers = int(states["layout"][0]) % 10_000 + np.arange(self._rollouts)
        means = self._outcomes(afterstates, nodes, self._quantiles(numbers, stock), {}).mean(0)
        slope = _chance(best) * _chance(-best)  # of the chance of a win, by the logit
        corrections = (means - means[0]) / slope - (logits[nodes] - best)
        return logits + (choices[:, None] == choices[nodes]) @ corrections

    def _is_open(self, stock: int, logit: float) -> bool:
        return stock > self.solved_stock and _UNDECIDED[0] < logit < _UNDECIDED[1]

    def _candidates(self, states: Array, count: int) -> tuple[Array, Array]:
        """The best node for each waste and number of cards home, best first, and their logits."""
        values, found = self._nodes["value"][:count], self._nodes["state"][:count]
        nodes = np.argsort(-values, kind="stable")
        gaps = values[nodes[0]] - values[nodes]
        waste = found["pile_hash"][nodes, len(self._rules.piles)]
        wanted = is_first(waste) & (gaps < MARGIN)
        wanted |= is_first(waste ^ found["home"][nodes]) & (gaps < _MARGIN_WITH_SAME_WASTE)
        nodes = nodes[wanted][:MOST_CANDIDATES]
        return nodes, values[nodes]

    def _refined(self, states: Array, logits: Array) -> Array:
        """The logits by which rollouts' ends are compared, given those of the turn's search."""
        return logits

    def _race(self, nodes: Array, logits: Array, stock: int) -> int:
        """The node with the best mean outcome, once the others have dropped out."""
        priors, weight = _chance(logits), self._prior_rollouts
        prior_variance = (_PRIOR_SPREAD * priors[0] * (1 - priors[0])) ** 2
        outcomes, leader = np.empty((0, len(nodes))), 0
        solved: dict[int, float] = {}
        while len(nodes) > 1 and len(outcomes) < self._rollouts:
            # The same all through a turn, so that its hints lead to one afterstate.
            numbers = stock * self._rollouts + np.arange(len(outcomes), self._rollouts)[:_ROUND]
            quantiles = self._quantiles(numbers, stock)
            outcomes = np.vstack([outcomes, self._outcomes(self._nodes, nodes, quantiles, solved)])
            played = len(outcomes)
            means = (outcomes.sum(0) + weight * priors) / (played + weight)
            leader = int(means.argmax())
            squares = played * (outcomes - outcomes[:, [leader]]).var(0) + prior_variance
            errors = np.sqrt(squares / (played + 1) / played)
            stays = means + _ERRORS * errors > means[leader] + _WORTHWHILE
            stays[leader] = True
            leader = int(stays[:leader].sum())
            nodes, priors, outcomes = nodes[stays], priors[stays], outcomes[:, stays]
        return int(nodes[leader])

    def _quantiles(self, numbers: Array, stock: int) -> Array:
        """For each numbered rollout and each of its turns, which of the unseen cards is drawn."""
        turns = stock - self.solved_stock if stock <= _TO_THE_END else _TURNS
        return np.outer(numbers, _STRIDES[:turns]) % 1

    def _outcomes(
        self, tree: Array, nodes: Array, quantiles: Array, solved: dict[int, float]
    ) -> Array:
        """From 0 to 1, for each row of `quantiles` and each node. `solved` keeps them by hash."""
        shape = len(quantiles), len(nodes)
        ends, hashes, logits = np.empty(shape, STATE), np.empty(shape, np.int64), np.zeros(shape)
        _roll_out(self._narrow._memory, tree, nodes, quantiles, ends, hashes, logits)
        apart = (hashes != hashes[:, :1]).any(1, keepdims=True) & (ends["stock"] > 1)
        logits[apart] = self._refined(ends[apart], logits[apart])
        outcomes = _chance(logits)
        for row, column in np.argwhere(ends["stock"] <= self.solved_stock).tolist():
            if (position := hashes.item(row, column)) not in solved:
                solved[position] = self._solve(ends[row, column : column + 1])
            outcomes[row, column] = solved[position]
        return outcomes

    def _solve(self, states: Array) -> float:
        if self._solver.search(states).verdict == "winnable":
            return 1.0
        return CONSOLATION * int(states["home"][0]) / self._rules.cards


def _chance(logit: Any) -> Any:
    return (1 + np.tanh(logit / 2)) / 2


def is_first(keys: Array) -> NDArray[np.bool_]:
    first = np.zeros(len(keys), bool)
    first[np.unique(keys, return_index=True)[1]] = True
    return first


@inline
def _unseen_card(s: State, quantile: float) -> int:
    """The card at that quantile of the unseen ones, sorted."""
    card, before = i64(0), i64(int(quantile * s.stock))
    while before >= s.unseen[card]:
        before -= s.unseen[card]
        card += 1
    return card


@inline
def _draw(s: State, quantile: float) -> None:
    """Draw a sampled card. This spoils the stock's order, except for a last card."""
    s.cards[SLOTS - s.stock] = _unseen_card(s, quantile)
    play(s, i64(DRAW_MOVE))
    if s.stock == 1:
        s.cards[SLOTS - 1] = _unseen_card(s, 0.0)


@kernel
def _roll_out(
    memory: Memory,
    tree: Array,
    candidates: Array,
    quantiles: Array,
    ends: Array,
    hashes: Array,
    logits: Array,
) -> None:
    """Play on from each node `tree[candidates[c]]`, drawing the cards of each row of `quantiles`.

    The last three arrays get, at `[row, c]`, the end, its hash at the last draw, and its value.
    Candidates often reach the same position. They then share their searches, and once all have
    met, the rollout stops. It also stops with one card left, which is for the solver to judge.
    """
    _, _, nodes, _, _, _ = memory
    for row in range(len(quantiles)):
        games, keys, values = ends[row], hashes[row], logits[row]
        for c in range(len(games)):
            games[c] = tree[candidates[c]].state
        for quantile in quantiles[row]:
            apart = False
            for c in range(len(games)):
                _draw(games[c], quantile)
                keys[c] = position_hash(games[c])
                apart |= keys[c] != keys[0]
            if not apart:
                values[:] = 0
            if not apart or games[0].stock == 1:
                break
            for c in range(len(games)):
                first = 0
                while keys[first] != keys[c]:
                    first += 1
                if first < c:
                    games[c], values[c] = games[first], values[first]
                else:
                    best, _ = search_from(memory, i64(_WIDTH), games[c:])
                    games[c], values[c] = nodes[best].state, nodes[best].value
