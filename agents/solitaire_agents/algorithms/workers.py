"""What the processes of one run tell each other, through Gloo."""

import pickle
from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor

from solitaire_env import SolitaireError

from ..jobs.processes import WorkerLostError

_POINTS = ("update", "end of learn", "end of budget")


class BudgetSpent(BaseException):
    """Ends a call of `learn`. It is no Exception, so that an algorithm does not catch it."""


class Workers:
    """This process's place in a run. Every process must make the same calls in the same order."""

    def __init__(self, group: Any = None, why_stopped: Callable[[], str] = str) -> None:
        self.group, self._why_stopped = group, why_stopped
        self.rank: int = group.rank() if group else 0
        self.size: int = group.size() if group else 1
        self.has_shared_gradients = False

    def broadcast(self, value: Any = None, sender: int = 0) -> Any:
        """The value that one process gives."""
        if self.size == 1:
            return value
        data = bytearray(pickle.dumps(value) if self.rank == sender else 1)
        length = torch.tensor([len(data)])
        self._raise_if_worker_died(self.group.broadcast(length, sender))
        data += bytes(int(length) - len(data))
        buffer = torch.frombuffer(data, dtype=torch.uint8)
        self._raise_if_worker_died(self.group.broadcast(buffer, sender))
        return value if self.rank == sender else pickle.loads(data)

    def all_gather(self, value: Any) -> list[Any]:
        """The value that each process gives."""
        return [self.broadcast(value, sender) for sender in range(self.size)]

    def meet_at(self, point: Literal["update", "end of learn", "end of budget"]) -> None:
        """Wait for the others. Processes at different points would otherwise hang or crash."""
        if self.size == 1:
            return
        arrivals = torch.tensor([int(point == each) for each in _POINTS])
        self._raise_if_worker_died(self.group.allreduce(arrivals))
        updating, finished, out_of_steps = arrivals.tolist()
        if updating and finished and not out_of_steps:
            raise SolitaireError("every worker must call update equally often in a call of learn")
        if updating and out_of_steps:
            if point == "update":
                raise BudgetSpent
            self.meet_at(point)  # those that were updating have now left `learn`, and come again

    def average_gradients(self, parameters: list[Tensor]) -> None:
        """One `all_reduce` for them all. A layer that this minibatch never used adds zeros."""
        if self.size == 1:
            return
        self.meet_at("update")
        self.has_shared_gradients = True
        gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
        flat = torch.cat([gradient.flatten() for gradient in gradients]).cpu()
        self._raise_if_worker_died(self.group.allreduce(flat))
        means = flat.div_(self.size).to(parameters[0].device).split([p.numel() for p in parameters])
        for parameter, mean in zip(parameters, means, strict=True):
            parameter.grad = mean.view(parameter.shape).to(parameter.dtype)

    def _raise_if_worker_died(self, work: Any) -> None:
        try:
            work.wait()
        except RuntimeError as error:  # Gloo has no class for a closed connection
            cause = self._why_stopped() or "another process of this run has stopped"
            raise WorkerLostError(cause) from error
