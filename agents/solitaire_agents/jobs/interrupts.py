"""Ctrl-C, and the signals that are treated like it."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any

#: A scheduler or `kill` sends the first, and a terminal that closes sends the second.
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Terminated(KeyboardInterrupt):
    """A stop signal. Code that carries on after Ctrl-C, as a prompt does, must end after this."""


@contextlib.contextmanager
def stopping_as_ctrl_c() -> Iterator[list[int]]:
    """Make the stop signals do whatever Ctrl-C does at the time. Gives the list of those received.

    Only the first acts, as some senders repeat it and would cut the saving short.
    """
    received: list[int] = []

    def stop(number: int, frame: FrameType | None) -> None:
        received.append(number)
        if len(received) == 1:
            _press_ctrl_c(Terminated)

    # What `nohup` has turned off stays off.
    with _handling([n for n in STOP_SIGNALS if signal.getsignal(n) != signal.SIG_IGN], stop):
        yield received


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C until the block ends, so that it cannot leave half a write."""
    pressed: list[int] = []
    with _handling([signal.SIGINT], lambda number, frame: pressed.append(number)):
        yield
    if pressed:
        _press_ctrl_c(KeyboardInterrupt)


def keeping_handlers() -> contextlib.AbstractContextManager[None]:
    """Undo what a library does to the handlers of the stop signals within the block."""
    return _handling(STOP_SIGNALS, None)


def _press_ctrl_c(error: type[KeyboardInterrupt]) -> None:
    handler = signal.getsignal(signal.SIGINT)
    # A shell's background job ignores the key, yet must still stop.
    if handler is signal.default_int_handler or not callable(handler):
        raise error
    handler(signal.SIGINT, None)


@contextlib.contextmanager
def _handling(numbers: Iterable[int], handler: Callable[..., Any] | None) -> Iterator[None]:
    # Only the main thread may set handlers, and only there do they run.
    in_main_thread = threading.current_thread() is threading.main_thread()
    before = {n: signal.getsignal(n) or signal.SIG_DFL for n in numbers if in_main_thread}
    try:
        for number in before:
            signal.signal(number, handler or before[number])
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)
