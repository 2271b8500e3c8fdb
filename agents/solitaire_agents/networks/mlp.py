"""A multilayer perceptron on the flat observation, with separate layers for the critic.

It is Stable-Baselines3's stock `MlpPolicy`, down to the names of its layers and their first
weights, so that `load_model` can give the same arrays to MaskablePPO.
"""

from collections.abc import Sequence

from torch import Tensor, nn

from solitaire_env import Encoding, Rules


class Mlp(nn.Module):
    observation = "flat"

    def __init__(self, rules: Rules, layers: Sequence[int] = (64, 64)) -> None:
        super().__init__()
        encoding, (first, second) = Encoding(rules), layers
        [inputs] = encoding.observation_space.shape
        self.mlp_extractor = nn.ModuleDict()
        for name in ("policy_net", "value_net"):
            self.mlp_extractor[name] = nn.Sequential(
                _linear(inputs, first), nn.Tanh(), _linear(first, second), nn.Tanh()
            )
        self.action_net = _linear(second, encoding.numbering.size, gain=0.01)
        self.value_net = _linear(second, 1, gain=1)

    def forward(self, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        actor, critic = (hidden(observations) for hidden in self.mlp_extractor.values())
        return self.action_net(actor), self.value_net(critic)[:, 0]


def _linear(inputs: int, outputs: int, gain: float = 2**0.5) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer
