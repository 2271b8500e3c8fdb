"""Rollouts with a second value network, which reads the cards themselves.

The counts that guide a turn's search do not say which card lies where. A card-graph network sees
that, but is far slower. So it judges only the candidates and their rollouts' ends.
"""

import numpy as np

from solitaire_env import Rules
from solitaire_env.encodings.graph import Graph
from solitaire_env.engine.state import Array
from solitaire_env.solver.searcher import hashes_along

from ..players.card_graph import NumpyCardGraph
from .rollouts import MARGIN, MOST_CANDIDATES, RolloutSearch, is_first
from .turns import ValueNetwork

#: The value's logit is the graph network's output, plus this share of the logit from the counts.
COUNTS_SHARE = 0.4
_MOST_COMPARED = 24  # afterstates, among which the candidates are found
_CANDIDATE_MARGIN = 0.2  # in logits of this value


class CardValueSearch(RolloutSearch):
    """With no rollouts, as a teacher has, it plays the candidate that it values most."""

    _prior_rollouts = 6

    def __init__(
        self, network: ValueNetwork, width: int, rules: Rules, rollouts: int, graph: NumpyCardGraph
    ) -> None:
        super().__init__(network, width, rules, rollouts)
        self._graph, self._observation = graph, Graph(rules)

    def _candidates(self, states: Array, count: int) -> tuple[Array, Array]:
        """The best few nodes that need different moves before the draw, and their logits."""
        values, found = self._nodes["value"][:count], self._nodes["state"][:count]
        nodes = np.argsort(-values, kind="stable")
        nodes = nodes[values[nodes] > values[nodes[0]] - MARGIN]
        waste = found["pile_hash"][nodes, len(self._rules.piles)]
        new_waste, new_layout = is_first(waste), is_first(waste ^ uncovered_cards(found[nodes]))
        nodes = np.append(nodes[new_waste], nodes[new_layout & ~new_waste])[:_MOST_COMPARED]
        lines = (self.moves_that_cannot_wait(node, states) for node in nodes)
        nodes = nodes[is_first(np.array([hashes_along(states, line)[-1] for line in lines]))]
        logits = self._refined(found[nodes], values[nodes])
        best = np.argsort(-logits, kind="stable")[:MOST_CANDIDATES]
        best = best[logits[best] > logits[best[0]] - _CANDIDATE_MARGIN]
        return nodes[best], logits[best]

    def _judge(self, afterstates: Array) -> Array:
        if self._rollouts:
            return super()._judge(afterstates)
        return self._refined(afterstates["state"].copy(), afterstates["value"])

    def _refined(self, states: Array, logits: Array) -> Array:
        seen = self._observation.observe(states)
        no_moves = np.zeros(seen["moves"].shape[:2], bool)
        return COUNTS_SHARE * logits + self._graph.values(self._rules, seen, no_moves)


def uncovered_cards(states: Array) -> Array:
    """A hash of the foundations, and of the cards that lie directly under the piles' top runs."""
    return states["ready"] + np.power(states["under"], 5, dtype=np.int64).sum(1)
