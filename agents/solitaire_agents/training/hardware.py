"""Where torch runs, and how it is set up."""

import contextlib
from collections.abc import Iterator

import torch

from solitaire_env import SolitaireError
from solitaire_env.support.checks import brief

_CULPRITS = "batch, the number of games or steps kept, or the network's size"


def usable_device(name: str, rank: int) -> torch.device:
    """Without a number after "cuda", the processes take the machine's GPUs in turn."""
    try:
        automatic = "cuda" if torch.cuda.is_available() else "cpu"
        device = torch.device(automatic if name == "auto" else name)
        if device.type == "cuda" and device.index is None and torch.cuda.is_available():
            device = torch.device("cuda", rank % torch.cuda.device_count())
        if device.type == "cuda" and device.index is not None:
            torch.cuda.set_device(device)  # or a module's own `.cuda()` would mean the first GPU
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, TypeError, ImportError, AttributeError) as error:
        reason = str(error).splitlines()[0][:200]
        raise SolitaireError(f"torch cannot use the device {brief(name)}: {reason}") from None
    return device


@contextlib.contextmanager
def tuned_torch(threads: int) -> Iterator[None]:
    """These networks are small: more threads gain little, and stall when a core is busy."""
    # Once glibc has freed a block this large it keeps smaller ones for reuse. Until then it gets
    # each large tensor from the system, a page fault at a time.
    torch.empty(30 << 20, dtype=torch.uint8)
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)  # unlikely actions make tiny numbers, which are slow to multiply
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(before)


@contextlib.contextmanager
def memory_errors_explained() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        # Torch has no class for a failed allocation on the CPU or on MPS.
        said = any(words in str(error) for words in ("allocate memory", "out of memory"))
        if not (said or isinstance(error, MemoryError)):
            raise
        raise SolitaireError(f"training ran out of memory: lower {_CULPRITS}") from error
