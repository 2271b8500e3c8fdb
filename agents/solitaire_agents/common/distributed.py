"""What the processes of one run tell each other, through `torch.distributed`."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import cloudpickle
import torch
import torch.distributed as dist
from torch import Tensor

from ..jobs.processes import WorkerLostError

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Group:
    """This process's place in a run. Every process must make the matching call."""

    rank: int = 0
    size: int = 1

    def send(self, value: object) -> None:
        """From rank 0, give a value to all the others. A class from a notebook travels too."""
        if self.size > 1:
            message = [cloudpickle.dumps(value)]
            with _noticing_losses():
                dist.broadcast_object_list(message)

    def receive(self) -> Any:
        """What rank 0 sends."""
        message = [b""]
        with _noticing_losses():
            dist.broadcast_object_list(message)
        return cloudpickle.loads(message[0])

    def all_gather(self, value: T) -> list[T]:
        """The value that each process gives."""
        values: list[Any] = [value] * self.size
        if self.size > 1:
            with _noticing_losses():
                dist.all_gather_object(values, value)
        return values

    def copy_from_first(self, tensors: Iterable[Tensor]) -> None:
        """Make these tensors equal to those of rank 0."""
        if self.rank:
            for tensor, first in zip(tensors, self.receive(), strict=True):
                tensor.detach().copy_(first)
        elif self.size > 1:
            self.send([tensor.detach().cpu() for tensor in tensors])

    def average_gradients(self, parameters: list[Tensor]) -> None:
        """One `all_reduce` for them all. A layer that this minibatch never used adds zeros."""
        if self.size == 1:
            return
        gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
        flat = torch.cat([gradient.flatten() for gradient in gradients])
        with _noticing_losses():
            dist.all_reduce(flat)
        means = flat.div_(self.size).split([p.numel() for p in parameters])
        for parameter, mean in zip(parameters, means, strict=True):
            parameter.grad = mean.view(parameter.shape).to(parameter.dtype)


@contextlib.contextmanager
def _noticing_losses() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:  # Gloo has no class for a closed connection
        raise WorkerLostError(
            "another process of this run has stopped: resume the run from its checkpoint"
        ) from error
