"""Learns the value network of the `search` agent from its own games.

An afterstate's value is the chance of winning after drawing there, learnt by TD(lambda). A search
finds whatever its network overrates, so turns also get a counterfactual: an afterstate that the
search passed over. Both are played one turn further with the same card, and the network learns the
difference between them, from which the luck of that card has cancelled.
"""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from solitaire_env.deals import TRAINING_DEALS
from solitaire_env.engine import board
from solitaire_env.solver.solve import winning_line

from ..common.trainer import Setup, Trainer, TrainStats
from ..counts.features import FEATURES, WEIGHT, weigh
from ..storage.weights import Weights
from .kernels import NARROW, WIDE
from .turns import TurnSearch, ValueNetwork

# What each count adds to the logit before any learning, so that the first games get somewhere.
_FIRST_GUESS = {"home": 0.02, "empty": 0.15, "segments": -0.05, "waste": -0.06, "over_lower": -0.02}


class TorchValueNetwork(nn.Module):
    """The logit of a win. kernels.py computes the same function."""

    units: Tensor
    centre: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("units", torch.tensor(WEIGHT / 2, dtype=torch.float32))
        self.register_buffer("centre", torch.zeros(FEATURES))
        self.first = nn.Linear(FEATURES, WIDE)
        self.hidden = nn.Linear(WIDE, NARROW)
        self.out = nn.Linear(NARROW, 1, bias=False)
        with torch.no_grad():
            self.first.weight[-1] = torch.tensor(weigh(_FIRST_GUESS)) / self.units
            self.out.weight.mul_(0.1)

    def forward(self, counts: Tensor) -> Tensor:
        sums = self.first((counts.float() - self.centre) * self.units)
        return self.out(self.hidden(sums.relu()).relu())[..., 0] + sums[..., -1]

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The same function's layers for counts that are neither centred nor scaled."""
        first = self.first.weight * self.units
        layers = {
            "first": first.T,
            "first_bias": self.first.bias - first @ self.centre,
            "hidden": self.hidden.weight,
            "hidden_bias": self.hidden.bias,
            "out": self.out.weight[0],
        }
        return {name: layer.detach().cpu().numpy().copy() for name, layer in layers.items()}

    @torch.no_grad()
    def set_arrays(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """The inverse of `arrays`."""
        given = {name: torch.tensor(array).to(self.units) for name, array in arrays.items()}
        self.first.weight.copy_(given["first"].T / self.units)
        self.first.bias.copy_(given["first_bias"] + self.centre @ given["first"])
        self.hidden.weight.copy_(given["hidden"])
        self.hidden.bias.copy_(given["hidden_bias"])
        self.out.weight.copy_(given["out"][None])

    def centre_on(self, counts: Tensor) -> None:
        """Inputs around 0 are easier to learn from. The function stays as it is."""
        arrays = self.arrays()
        self.centre.copy_(counts.float().mean((0, 1)))
        self.set_arrays(arrays)


class _Games(NamedTuple):
    """One game, or a batch of them. The first three hold the counts of an afterstate a turn."""

    chosen: Any
    counterfactual: Any  # the chosen one again, in a turn that has none
    after_counterfactual: Any
    has_counterfactual: Any
    outcome: Any


class ValueTrainer(Trainer):
    """Its steps are turns: a search and a draw each."""

    def __init__(self, setup: Setup) -> None:
        self._rules, self._recipe, self._device = setup.rules, setup.recipe, setup.device
        self._deals, self._rng = setup.deals or TRAINING_DEALS, np.random.default_rng(setup.seed)
        torch.manual_seed(setup.seed)
        self._learning = TorchValueNetwork().to(setup.device)
        self._playing = copy.deepcopy(self._learning).requires_grad_(False)
        self.network = nn.ModuleDict({"learning": self._learning, "playing": self._playing})
        self.optimizer = torch.optim.Adam(self._learning.parameters())
        # The replay buffer. For each turn it has the chosen afterstate and the counterfactual, and
        # as targets the value of the first and its advantage over the second.
        shape = (setup.recipe.memory, 2, FEATURES)
        self._afterstates = torch.zeros(shape, dtype=torch.uint8, device=setup.device)
        self._targets = torch.zeros(shape[:2], device=setup.device)
        self._turns = 0

    def arrays(self) -> dict[str, NDArray[Any]]:
        return self._playing.arrays()

    def start_from(self, weights: Weights) -> None:
        for network in (self._learning, self._playing):
            network.set_arrays(weights.arrays)

    def for_validation(self, agent: Any) -> Any:
        """With the training's narrow search: the agent's own would take longer than learning."""
        agent.width, agent.endgame_states = self._recipe.width, self._recipe.endgame_states
        return agent

    def learn(self) -> TrainStats:
        stats, recipe = TrainStats(), self._recipe
        search = TurnSearch(ValueNetwork(self.arrays()), recipe.width)
        columns = zip(*(self._play(search, stats) for _ in range(recipe.games)), strict=True)
        games = _Games(*(torch.tensor(np.array(each), device=self._device) for each in columns))
        if not self._learning.centre.any():
            for network in (self._learning, self._playing):
                network.centre_on(games.chosen)
        self._remember(games)
        for _ in range(max(1, round(recipe.reuse * stats.steps / recipe.batch))):
            stats.losses = self._update()
        return stats

    def _play(self, search: TurnSearch, stats: TrainStats) -> _Games:
        rules, recipe, rng = self._rules, self._recipe, self._rng
        states = board.dealt(rules, self._deals[int(rng.integers(len(self._deals)))])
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
        stats.add(TrainStats(rules.stock_size, 1, won, rules.cards if won else home))
        outcome = np.float32(1 if won else recipe.consolation * home / rules.cards)
        return _Games._make([*zip(*turns, strict=True), outcome])

    @torch.no_grad()
    def _remember(self, games: _Games) -> None:
        values = self._playing(games.chosen).sigmoid()
        returns = games.outcome[:, None].repeat(1, values.shape[1])
        for turn in reversed(range(values.shape[1] - 1)):
            returns[:, turn] = values[:, turn + 1].lerp(
                returns[:, turn + 1], self._recipe.td_lambda
            )
        next_values = values.roll(-1, 1)
        advantages = next_values - self._playing(games.after_counterfactual).sigmoid()
        advantages *= games.has_counterfactual

        turns = torch.arange(self._turns, self._turns + values.numel(), device=self._device)
        slots = turns % len(self._targets)
        self._afterstates[slots] = torch.stack([games.chosen, games.counterfactual], 2).flatten(
            0, 1
        )
        self._targets[slots] = torch.stack([returns, advantages], 2).flatten(0, 1)
        self._turns += values.numel()

    def _update(self) -> dict[str, float]:
        recipe = self._recipe
        rows = torch.randint(min(self._turns, recipe.memory), (recipe.batch,), device=self._device)
        logits = self._learning(self._afterstates[rows])
        chosen, counterfactual = logits.detach().sigmoid().T
        returns, advantages = self._targets[rows].T
        value_errors, advantage_errors = chosen - returns, chosen - counterfactual - advantages
        # As in logistic regression, each logit's gradient is the error of its probability.
        value_loss = value_errors * logits[:, 0]
        advantage_loss = advantage_errors * (logits[:, 0] - logits[:, 1])
        self.optimizer.zero_grad()
        (value_loss + recipe.rival_weight * advantage_loss).mean().backward()
        self.optimizer.step()
        pairs = zip(self._playing.parameters(), self._learning.parameters(), strict=True)
        for mean, latest in pairs:
            mean.lerp_(latest.detach(), recipe.averaging)
        return {
            "value_loss": value_errors.square().mean().item(),
            "rival_loss": advantage_errors.square().mean().item(),
        }
