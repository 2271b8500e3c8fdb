"""The `search` agent, which looks ahead from observations alone."""

import dataclasses
import functools
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from solitaire_env import Encoding, FormatError, Game, Move, Rules, SolitaireError
from solitaire_env.engine.state import Array
from solitaire_env.envs.masks import checked_masks
from solitaire_env.rules import RulesLike, as_rules
from solitaire_env.solver.solve import winning_line
from solitaire_env.support.checks import whole_number

from ..common.recipe import PositiveShare, Recipe, Share, Size, Width, between
from ..common.trained import Trained
from ..counts.candidates import check_batch
from ..players import Act, Value
from ..simple import STATES_WITHOUT_STOCK, LineFollower, SolverHints
from ..storage.weights import SHIPPED, Weights, read_weights
from .kernels import LAYER_SHAPES
from .rollouts import CONSOLATION, RolloutSearch
from .turns import TurnSearch, ValueNetwork

_WIDTH = 5000  # wider searches won no more validation deals
_ENDGAME_STATES = 100_000


@dataclasses.dataclass(frozen=True)
class SearchRecipe(Recipe):
    summary = "is the search agent's value network"

    width: Width = 120  # a turn's search ends after this many positions with no new best
    endgame_states: Size = 4000
    games: Annotated[int, between(2, 4096)] = 32  # between updates
    memory: Size = 100_000  # turns in the replay buffer
    batch: Size = 512
    reuse: float = 2.0  # how often a turn is learnt from, on average
    td_lambda: Share = 0.8
    rivals: PositiveShare = 0.5  # the share of turns that get a counterfactual
    rival_weight: float = 16.0
    averaging: Share = 0.01  # the search plays with weights averaged at this rate
    consolation: Share = CONSOLATION  # what a lost game is worth, times its share of cards home

    def trainer(self) -> Any:
        from .trainer import ValueTrainer

        return ValueTrainer

    def check(self, rules: Rules) -> None:
        if not rules.stock_size:
            raise SolitaireError(f"{rules} hides no card, so search solves it without training")


class Search(Trained):
    """Searches each turn for the highest-valued position before the next draw.

    With `rollouts`, it plays the best few positions on past the draw, up to that many times each.
    Once every card is known it follows the solver, so a game without a stock needs no weights.
    """

    def __init__(self, name: str, weights: Weights | None = None) -> None:
        self.name, self._hints = name, SolverHints()
        self.width, self.rollouts = _WIDTH, 0
        self.endgame_states = _ENDGAME_STATES if weights else STATES_WITHOUT_STOCK
        self._arrays = {}
        if weights:
            super().__init__(name, weights)
            rollouts = weights.card.get("rollouts", 0)
            self.rollouts = whole_number("the model's rollouts", rollouts, 0, 10_000, FormatError)
            self._arrays = dict(zip(LAYER_SHAPES, weights.layers(LAYER_SHAPES), strict=True))

    @classmethod
    def without_weights(cls, name: str, rules: Rules) -> "Search | None":
        return None if rules.stock_size else cls(name)

    @property
    def network(self) -> ValueNetwork | None:
        return ValueNetwork(self._arrays) if self._arrays else None

    def check(self, rules: Rules) -> None:
        if self._arrays:
            super().check(rules)

    def start(self, rules: RulesLike, rng: np.random.Generator | None = None) -> Act:
        """Begin a game, and return a callable `(observation, mask) -> action`."""
        rules = as_rules(rules)
        self.check(rules)
        search = turn_search(rules, self.network, self.width, self.rollouts)
        return LineFollower(rules, functools.partial(find_line, rules, search, self.endgame_states))

    def hint(self, game: Game) -> Move:
        """The move it would play next. With every card known, that is the solver's hint."""
        search = RolloutSearch if self.rollouts else TurnSearch
        if len(game.position()["stock"]) > search.solved_stock:
            return super().hint(game)
        self.check(game.rules)
        return self._hints.next_move(game, self.endgame_states)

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
        if self.network:
            logits, has_stock = self.network.evaluate(rules, observations)
            values[:] = (1 + np.tanh(logits / 2)) / 2
        for row in np.flatnonzero(~has_stock):
            states = encoding.kind.read(observations[row])
            home = states["home"][0] / rules.cards
            won = home == 1 or winning_line(rules, states, self.endgame_states)
            values[row] = 1 if won else CONSOLATION * home
        return values


def turn_search(
    rules: Rules, network: ValueNetwork | None, width: int, rollouts: int
) -> TurnSearch | None:
    """The search for `find_line`. A game without a stock has no network, and needs none."""
    if network is None:
        return None
    if rollouts:
        return RolloutSearch(network, width, rules, rollouts)
    return TurnSearch(network, width)


def find_line(rules: Rules, search: TurnSearch | None, max_states: int, states: Array) -> list[int]:
    """One turn while some cards are unknown, and after that the solver's win, if it finds one."""
    if search and states["stock"][0] > search.solved_stock:
        return search.plan(states)
    return winning_line(rules, states, max_states)


def value_network_of(agent: Trained | None) -> ValueNetwork | None:
    """The network of a coach or a teacher, if there is one. Without a stock it has none."""
    if agent is None:
        return None
    if not isinstance(agent, Search):
        raise SolitaireError(f"a coach or a teacher is a search agent, and {agent.name} is not one")
    return agent.network


@functools.lru_cache(maxsize=8)
def shipped_value_network(rules: Rules) -> ValueNetwork:
    """The network of `search-v0`. Raises RulesError if it cannot play these rules."""
    agent = Search("search-v0", read_weights(SHIPPED / "search-v0/marie-rose.npz"))
    agent.check(rules)
    assert agent.network
    return agent.network
