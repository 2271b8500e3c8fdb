"""Where torch runs."""

import contextlib
from collections.abc import Iterator

import torch
from stable_baselines3.common.utils import get_device

from solitaire_env import SolitaireError
from solitaire_env.support.checks import brief


def usable_device(name: str) -> torch.device:
    try:
        device = get_device("auto") if name == "auto" else torch.device(name)
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        reason = str(error).splitlines()[0][:200]
        raise SolitaireError(f"torch cannot use the device {brief(name)}: {reason}") from None
    return device


@contextlib.contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """These networks are small: more threads gain little, and stall when a core is busy."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
