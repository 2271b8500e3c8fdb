"""Learns the value network of the `search` agent from the planner's own games.

A position's value is the chance of winning after drawing there, learnt by TD(lambda). A search
finds whatever its network overrates, so turns also get a *rival*: a position that the search
passed over. Both are played one turn further with the same card, and the network learns the
difference between them, from which the luck of that card has cancelled.
"""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from solitaire_env.deals import TRAINING_DEALS
from solitaire_env.engine import board
from solitaire_env.solver.solve import winning_line

from ..counts.features import FEATURES, WEIGHT, weigh
from ..recipes import ValueRecipe
from ..storage.weights import Weights
from ..training.hardware import check_memory
from ..training.learner import TrainStats
from ..training.settings import Settings
from .kernels import NARROW, WIDE
from .turns import Planner, layers_of

# What a count adds to the logit before any learning, so that the first games get somewhere.
_FIRST_GUESS = {"home": 0.02, "empty": 0.15, "segments": -0.05, "waste": -0.06, "over_lower": -0.02}
_GAME_DTYPES = (np.uint8, np.bool_, np.float32)  # of what `_play` returns; MPS has no float64


class _Value(nn.Module):
    """The logit of a win. kernels/planning.py computes the same function."""

    units: Tensor
    centre: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("units", torch.tensor(WEIGHT) / 2)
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

    def layers(self) -> dict[str, NDArray[Any]]:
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
    def set_layers(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """The inverse of `layers`."""
        given = {name: torch.tensor(array).to(self.units.device) for name, array in arrays.items()}
        self.first.weight.copy_(given["first"].T / self.units)
        self.first.bias.copy_(given["first_bias"] + self.centre @ given["first"])
        self.hidden.weight.copy_(given["hidden"])
        self.hidden.bias.copy_(given["hidden_bias"])
        self.out.weight.copy_(given["out"][None])

    def centre_on(self, counts: Tensor) -> None:
        """Inputs around 0 are easier to learn from. The function stays as it is."""
        layers = self.layers()
        self.centre.copy_(counts.float().mean((0, 1)))
        self.set_layers(layers)


class ValueLearner:
    """Its steps are turns: a search and a draw each."""

    def __init__(self, settings: Settings, seed: int, device: torch.device) -> None:
        rules, recipe = settings.rules, settings.recipe
        assert isinstance(recipe, ValueRecipe)
        check_memory(2 * FEATURES * recipe.memory + 8 * WIDE * recipe.batch, "memory or batch")
        torch.manual_seed(seed)
        self._deals = settings.deals or TRAINING_DEALS
        self._rules, self._recipe, self._device = rules, recipe, device
        self._rng = np.random.default_rng(seed)
        self._learning = _Value().to(device)
        self._playing = copy.deepcopy(self._learning).requires_grad_(False)
        self.network: nn.Module = nn.ModuleDict(
            {"learning": self._learning, "playing": self._playing}
        )
        self.optimizer: torch.optim.Optimizer = torch.optim.Adam(self._learning.parameters())
        # A ring of turns: the chosen position and its rival; its value, and its lead over that.
        self._positions = torch.zeros(
            (recipe.memory, 2, FEATURES), dtype=torch.uint8, device=device
        )
        self._targets = torch.zeros((recipe.memory, 2), device=device)
        self._turns = 0

    def layers(self) -> dict[str, NDArray[Any]]:
        return self._playing.layers()

    def start_from(self, weights: Weights) -> None:
        for network in (self._learning, self._playing):
            network.set_layers(layers_of(weights))

    def learn(self, remaining: float) -> TrainStats:
        stats, recipe = TrainStats(), self._recipe
        planner = Planner(self.layers(), recipe.width)
        games = [self._play(planner, stats) for _ in range(recipe.games)]
        stops, has_rival, outcomes = (
            torch.as_tensor(np.array(column, dtype), device=self._device)
            for column, dtype in zip(zip(*games, strict=True), _GAME_DTYPES, strict=True)
        )
        if not self._learning.centre.any():
            for network in (self._learning, self._playing):
                network.centre_on(stops[:, :, 0])
        self._remember(stops, has_rival, outcomes)
        for group in self.optimizer.param_groups:
            group["lr"] = recipe.learning_rate * remaining
        for _ in range(max(1, round(recipe.reuse * stats.steps / recipe.batch))):
            stats.losses = self._update()
        return stats

    def _play(
        self, planner: Planner, stats: TrainStats
    ) -> tuple[NDArray[Any], NDArray[Any], float]:
        rules, recipe = self._rules, self._recipe
        deal = self._deals[int(self._rng.integers(len(self._deals)))]
        luck = self._rng.random(rules.stock_size) / recipe.rivals
        stops, home = self._play_deal(planner, deal, luck)
        won = home == rules.cards
        stats.add(TrainStats(rules.stock_size, 1, won, home))
        return stops, luck < 1, 1.0 if won else recipe.consolation * home / rules.cards

    def _play_deal(
        self, planner: Planner, deal: int, luck: NDArray[Any]
    ) -> tuple[NDArray[Any], int]:
        """Where it stopped each turn, and the cards home in the end."""
        states = board.dealt(self._rules, deal)
        stops = planner.play_to_last_draw(states, luck)
        won = winning_line(self._rules, states, self._recipe.endgame_states)
        return stops, self._rules.cards if won else int(states["home"][0])

    def score(self, weights: Weights, deals: range) -> tuple[float, float]:
        """With the training's narrow search: the agent's own would take longer than learning."""
        planner = Planner(layers_of(weights), self._recipe.width)
        no_rivals = np.ones(self._rules.stock_size)
        homes = np.array([self._play_deal(planner, deal, no_rivals)[1] for deal in deals])
        return float(np.mean(homes == self._rules.cards)), float(homes.mean())

    @torch.no_grad()
    def _remember(self, stops: Tensor, has_rival: Tensor, outcomes: Tensor) -> None:
        """`stops` is by game and turn, as `Planner.play_to_last_draw` gives each game's."""
        chosen, mixing = stops[:, :, 0], self._recipe.td_lambda
        values = self._playing(chosen).sigmoid()
        targets = torch.zeros((*values.shape, 2), device=self._device)
        targets[:, -1, 0] = outcomes
        for turn in range(values.shape[1] - 2, -1, -1):
            targets[:, turn, 0] = torch.lerp(values[:, turn + 1], targets[:, turn + 1, 0], mixing)
        after_rival = self._playing(stops[:, :, 2][has_rival]).sigmoid()
        targets[:, :, 1][has_rival] = values.roll(-1, 1)[has_rival] - after_rival
        rivals = torch.where(has_rival[..., None], stops[:, :, 1], chosen)

        slots = (self._turns + torch.arange(values.numel(), device=self._device)) % len(
            self._targets
        )
        self._positions[slots] = torch.stack([chosen, rivals], 2).flatten(0, 1)
        self._targets[slots] = targets.flatten(0, 1)
        self._turns += values.numel()

    def _update(self) -> dict[str, float]:
        recipe = self._recipe
        picked = torch.randint(
            min(self._turns, recipe.memory), (recipe.batch,), device=self._device
        )
        logits = self._learning(self._positions[picked])
        (value, rival), (target, lead) = logits.detach().sigmoid().T, self._targets[picked].T
        errors, lead_errors = value - target, value - rival - lead
        # As in logistic regression, each logit's gradient is the error of its probability.
        leads = logits[:, 0] - logits[:, 1]
        loss = (errors * logits[:, 0] + recipe.rival_weight * lead_errors * leads).mean()
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        for mean, latest in zip(
            self._playing.parameters(), self._learning.parameters(), strict=True
        ):
            mean.lerp_(latest.detach(), recipe.averaging)
        return {
            "value_loss": errors.square().mean().item(),
            "rival_loss": lead_errors.square().mean().item(),
        }
