"""The `search` agent, which looks ahead from observations alone."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Encoding, FormatError, Game, Move, Rules, SolitaireError
from solitaire_env.engine.state import Array
from solitaire_env.envs.masks import checked_masks
from solitaire_env.rules import RulesLike, as_rules
from solitaire_env.solver.solve import winning_line
from solitaire_env.support.checks import whole_number

from ..counts.candidates import check_batch
from ..players.base import Act, BuiltIn, Value, checksum
from ..players.card_graph import NumpyCardGraph
from ..players.network import check_same_spaces
from ..players.untrained import STATES_WITHOUT_STOCK, LineFollower, SolverHints
from ..storage.finding import find_weights
from ..storage.weights import Weights, read_weights
from .card_value import CardValueSearch
from .kernels import LAYER_SHAPES
from .rollouts import CONSOLATION, RolloutSearch
from .turns import TurnSearch, ValueNetwork

_WIDTH = 5000  # wider searches won no more validation deals
_ENDGAME_STATES = 100_000


class Search(BuiltIn):
    """Searches each turn for the highest-valued position before the next draw.

    With `rollouts`, it plays the best few positions on past the draw, up to that many times each.
    If it `postpones`, it leaves until after the draw whatever moves can still be made then.
    Once every card is known it follows the solver, so a game without a stock needs no weights.
    """

    def __init__(self, name: str, weights: Weights) -> None:
        self.name, self.weights, self.card = name, weights, weights.card
        rollouts = weights.card.get("rollouts", 0)
        self.rollouts = whole_number("the model's rollouts", rollouts, 0, 10_000, FormatError)
        self.postpones = weights.card.get("postpones") is True
        self.width, self.endgame_states = _WIDTH, _ENDGAME_STATES
        layers = dict(zip(LAYER_SHAPES, weights.layers(LAYER_SHAPES), strict=True))
        graph = NumpyCardGraph(Weights(weights.card, weights.graph)) if weights.graph else None
        self.network, self._hints = ValueNetwork(layers, graph), SolverHints()

    def check(self, rules: Rules) -> None:
        if rules.stock_size:
            check_same_spaces(self.name, self.weights.rules, rules)

    def checksum(self) -> str:
        is_shipped = self.name == self.card.get("name")
        arrays = [array for _, array in sorted((self.weights.arrays | self.weights.graph).items())]
        parts: list[Any] = [self.name] if is_shipped else arrays
        limits = (self.rollouts, self.width, self.endgame_states)
        if limits != (self.card.get("rollouts", 0), _WIDTH, _ENDGAME_STATES):
            parts.append(limits)
        return checksum([*parts, "postpones"] if self.postpones else parts)

    def _solver_states(self, rules: Rules) -> int:
        return self.endgame_states if rules.stock_size else STATES_WITHOUT_STOCK

    def start(self, rules: RulesLike, rng: np.random.Generator | None = None) -> Act:
        """Begin a game, and return a callable `(observation, mask) -> action`."""
        rules = as_rules(rules)
        self.check(rules)
        search = turn_search(rules, self.network, self.width, self.rollouts, self.postpones)
        plan = functools.partial(find_line, rules, search, self._solver_states(rules))
        return LineFollower(rules, plan)

    def hint(self, game: Game) -> Move:
        """The move it would play next. With every card known, that is the solver's hint."""
        search = RolloutSearch if self.rollouts or self.network.graph else TurnSearch
        if len(game.position()["stock"]) > search.solved_stock:
            return super().hint(game)
        self.check(game.rules)
        return self._hints.next_move(game, self._solver_states(game.rules))

    def value(self, rules: RulesLike) -> Value:
        """A callable `(observations, masks) -> values` over a batch, each from 0 to 1.

        A win is worth 1, and a loss 0.3 times its share of the cards home. While there is a stock,
        a value is the network's estimate for drawing at once. After that the solver decides it.
        """
        encoding = Encoding(rules)
        self.check(encoding.rules)
        return lambda observations, masks: self._values(encoding, observations, masks)

    def _values(self, encoding: Encoding, observations: Any, masks: Any) -> NDArray[np.float32]:
        observations, _ = check_batch(encoding, observations, checked_masks(masks))
        rules, count = encoding.rules, len(observations)
        values, has_stock = np.empty(count, np.float32), np.zeros(count, bool)
        if rules.stock_size:
            logits, has_stock = self.network.evaluate(rules, observations)
            values[:] = (1 + np.tanh(logits / 2)) / 2
        for row in np.flatnonzero(~has_stock):
            states = encoding.kind.read(observations[row])
            home = states["home"][0] / rules.cards
            won = home == 1 or winning_line(rules, states, self._solver_states(rules))
            values[row] = 1 if won else CONSOLATION * home
        return values


def turn_search(
    rules: Rules, network: ValueNetwork, width: int, rollouts: int, postpones: bool = False
) -> TurnSearch | None:
    """The search for `find_line`. A game without a stock needs none."""
    if not rules.stock_size:
        return None
    if network.graph:
        search: TurnSearch = CardValueSearch(network, width, rules, rollouts, network.graph)
    elif rollouts:
        search = RolloutSearch(network, width, rules, rollouts)
    else:
        search = TurnSearch(network, width)
    search.postpones = postpones
    return search


def find_line(rules: Rules, search: TurnSearch | None, max_states: int, states: Array) -> list[int]:
    """One turn while some cards are unknown, and after that the solver's win, if it finds one."""
    if search and states["stock"][0] > search.solved_stock:
        return search.plan(states)
    return winning_line(rules, states, max_states)


def value_network_of(source: str, rules: Rules) -> ValueNetwork:
    """The network of a shipped `search` agent or of a run. Raises RulesError for other games."""
    weights = read_weights(find_weights(source, rules))
    if weights.policy != "search":
        raise SolitaireError(f"a coach or a teacher is a search agent, and {source} is not one")
    agent = Search(source, weights)
    agent.check(rules)
    return agent.network


@functools.lru_cache(maxsize=8)
def shipped_value_network(rules: Rules) -> ValueNetwork:
    """The network that `analyse` was calibrated for."""
    return value_network_of("search-v0", rules)
