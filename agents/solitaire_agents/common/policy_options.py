"""What our Stable-Baselines3 policies do with the options that shape its stock network."""

import warnings
from collections.abc import Mapping
from typing import Any

import torch

_DEFAULTS = {
    "activation_fn": torch.nn.Tanh,
    "ortho_init": True,
    "features_extractor_kwargs": None,
    "share_features_extractor": True,
    "normalize_images": True,
}


def warn_of_unused(policy: str, given: Mapping[str, Any], extractor: type) -> None:
    """Warn of each such option that is not at its default, which for the extractor is given.

    An error would keep models that were saved with such an option from loading.
    """
    for name, value in (_DEFAULTS | {"features_extractor_class": extractor}).items():
        if given.get(name) not in (None, {}, value):
            warnings.warn(f"{policy} builds its own network, and ignores {name}", stacklevel=3)
