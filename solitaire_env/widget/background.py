"""Runs the solver in a thread, so that the kernel still hears the Stop button."""

import ctypes
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any


class Search(threading.Thread):
    """`work` takes at most `seconds`. The widget hands its `answer` to `then`."""

    def __init__(self, work: Callable[[], Any], then: Callable[[Any], Any], seconds: float) -> None:
        super().__init__(daemon=True)
        self._work, self._seconds, self._began = work, seconds, time.monotonic()
        self.answer, self.then = Future[Any](), then
        self.start()

    def run(self) -> None:
        try:
            self.answer.set_result(self._work())
        except BaseException as error:
            self.answer.set_exception(error)

    def stop(self) -> None:
        """Ctrl-C reaches only the main thread. This, like it, lands between a search's slices."""
        while self.is_alive():
            thread, error = ctypes.c_ulong(self.ident or 0), ctypes.py_object(SystemExit)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, error)
            self.join(1)

    def __str__(self) -> str:
        return f"Solving: {time.monotonic() - self._began:,.0f} s of at most {self._seconds:,.0f}."
