"""Learns the value network of the `search` agent from its own games.

An afterstate's value is the chance of winning after drawing there, learnt by TD(lambda). A search
finds whatever its network overrates, so turns also get a counterfactual: an afterstate that the
search passed over. Both are played one turn further with the same card, and the network learns the
difference between them, from which the luck of that card has cancelled.
"""

import copy
from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
import torch
from torch import nn

from solitaire_env import Rules, SolitaireError
from solitaire_env.engine import board
from solitaire_env.solver.solve import winning_line

from ..counts.features import FEATURES
from ..networks.afterstate_value import TorchValueNetwork
from ..networks.building import arrays_of, load_arrays
from ..networks.calling import device_of
from ..search.rollouts import CONSOLATION
from ..search.turns import TurnSearch, ValueNetwork
from . import hyperparameters
from .base import Algorithm
from .env import Counts, TrainingEnv
from .hyperparameters import PositiveShare, Share, Size, Weight, Width, between


class _Games(NamedTuple):
    """One game, or a batch of them. The first three hold the counts of an afterstate a turn."""

    chosen: Any
    counterfactual: Any  # the chosen one again, in a turn that has none
    after_counterfactual: Any
    has_counterfactual: Any
    outcome: Any


class TD(Algorithm):
    """Its steps are turns: a search and a draw each. It takes only its deals from the env."""

    class Hyperparameters(hyperparameters.Hyperparameters):
        _unused = (
            *("envs", "reward", "move_cost", "reward_scale"),
            *("optimizer", "max_grad_norm", "precision"),
        )

        width: Width = 120  # a turn's search ends after this many positions with no new best
        endgame_states: Size = 4000
        games: Annotated[int, between(2, 4096)] = 32  # between updates
        memory: Size = 100_000  # turns in the replay buffer
        batch: Size = 512
        reuse: Weight = 2.0  # how often a turn is learnt from, on average
        td_lambda: Share = 0.8
        rivals: PositiveShare = 0.5  # the share of turns that get a counterfactual
        rival_weight: Weight = 16.0
        averaging: Share = 0.01  # the search plays with weights averaged at this rate
        consolation: Share = CONSOLATION  # a lost game's worth, times its share of cards home

        def for_workers(self, workers: int) -> Self:
            if workers > 1:
                raise SolitaireError("--policy search trains in one process: leave out workers")
            return self

    @classmethod
    def configure(cls, rules: Rules, defaults: dict[str, Any], changes: dict[str, Any]) -> Any:
        if not rules.stock_size:
            raise SolitaireError(f"{rules} hides no card, so search solves it without training")
        return super().configure(rules, defaults, changes)

    def __init__(self, network: nn.Module, env: TrainingEnv, hyperparameters: Any) -> None:
        self.learning = TorchValueNetwork().to(device_of(network))
        self.learning.set_arrays(arrays_of(network))
        self.playing = copy.deepcopy(self.learning).requires_grad_(False)
        super().__init__(network, env, hyperparameters)
        # The replay buffer. For each turn it has the chosen afterstate and the counterfactual, and
        # as targets the value of the first and its advantage over the second.
        shape = (hyperparameters.memory, 2, FEATURES)
        self._afterstates = torch.zeros(shape, dtype=torch.uint8, device=self.device)
        self._targets = torch.zeros(shape[:2], device=self.device)
        self._turns, self._deals = 0, _deals_of(env)

    def make_optimizer(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.learning.parameters(), self.hyperparameters.learning_rate)

    def learn(self) -> dict[str, float]:
        recipe, turns = self.hyperparameters, self.env.rules.stock_size
        search = TurnSearch(ValueNetwork(self.playing.arrays()), recipe.width)
        count = min(recipe.games, -(-self.env.steps_left * self.env.num_envs // turns))
        columns = zip(*(self._play(search) for _ in range(count)), strict=True)
        games = _Games(*(torch.tensor(np.array(each), device=self.device) for each in columns))
        if not self.learning.centre.any():
            for network in (self.learning, self.playing):
                network.centre_on(games.chosen)
        self._remember(games)
        for _ in range(max(1, round(recipe.reuse * count * turns / recipe.batch))):
            losses = self._update()
        load_arrays(self.network, self.playing.arrays())
        return losses

    def _play(self, search: TurnSearch) -> _Games:
        rules, recipe, rng = self.env.rules, self.hyperparameters, self.rng
        states = board.dealt(rules, next(self._deals))
        turns = []
        for draws_left in range(rules.stock_size, 0, -1):
            if draws_left > 1 and rng.random() < recipe.rivals:
                chosen, other, elsewhere = search.play_turn_with_counterfactual(states, rng)
            else:
                chosen, other, elsewhere = search.play_turn(states), None, None
            if other is None or elsewhere is None:
                turns.append((chosen, chosen, chosen, False))
            else:
                turns.append((chosen, other, search.play_turn(elsewhere), True))
        home = int(states["home"][0])
        won = home == rules.cards or bool(winning_line(rules, states, recipe.endgame_states))
        self.env.counts += Counts(rules.stock_size, 1, 1, won, rules.cards if won else home)
        outcome = np.float32(1 if won else recipe.consolation * home / rules.cards)
        return _Games._make([*zip(*turns, strict=True), outcome])

    @torch.no_grad()
    def _remember(self, games: _Games) -> None:
        values = self.playing(games.chosen).sigmoid()
        returns = games.outcome[:, None].repeat(1, values.shape[1])
        for turn in reversed(range(values.shape[1] - 1)):
            returns[:, turn] = values[:, turn + 1].lerp(
                returns[:, turn + 1], self.hyperparameters.td_lambda
            )
        next_values = values.roll(-1, 1)
        advantages = next_values - self.playing(games.after_counterfactual).sigmoid()
        advantages *= games.has_counterfactual

        turns = torch.arange(self._turns, self._turns + values.numel(), device=self.device)
        slots = turns % len(self._targets)
        self._afterstates[slots] = torch.stack([games.chosen, games.counterfactual], 2).flatten(
            0, 1
        )
        self._targets[slots] = torch.stack([returns, advantages], 2).flatten(0, 1)
        self._turns += values.numel()

    def _update(self) -> dict[str, float]:
        recipe = self.hyperparameters
        rows = torch.randint(min(self._turns, recipe.memory), (recipe.batch,), device=self.device)
        logits = self.learning(self._afterstates[rows])
        chosen, counterfactual = logits.detach().sigmoid().T
        returns, advantages = self._targets[rows].T
        value_errors, advantage_errors = chosen - returns, chosen - counterfactual - advantages
        # As in logistic regression, each logit's gradient is the error of its probability.
        value_loss = value_errors * logits[:, 0]
        advantage_loss = advantage_errors * (logits[:, 0] - logits[:, 1])
        self.optimizer.zero_grad()
        (value_loss + recipe.rival_weight * advantage_loss).mean().backward()
        self.optimizer.step()
        pairs = zip(self.playing.parameters(), self.learning.parameters(), strict=True)
        for mean, latest in pairs:
            mean.lerp_(latest.detach(), recipe.averaging)
        return {
            "value_loss": value_errors.square().mean().item(),
            "rival_loss": advantage_errors.square().mean().item(),
        }


def _deals_of(env: TrainingEnv) -> Iterator[int]:
    while True:
        yield from env.reset()[1]["deal"].tolist()
