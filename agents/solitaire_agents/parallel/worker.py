"""A local worker. It reads the work and then chunks from standard input, and answers each."""

import os
import pickle
import queue
import signal
import threading
import traceback
from typing import Any, BinaryIO

import cloudpickle

from .pool import unpack


def _listen(requests: BinaryIO, inbox: "queue.SimpleQueue[Any]") -> None:
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        os._exit(0)  # the pipe closes however the parent ends, and nobody is left to answer


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # The pipes move aside, so that a player's own input and printing cannot reach them.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()

    work = None
    while True:
        request, answer = inbox.get(), None
        try:
            if work is None:
                work = unpack(request)
            else:
                answer = work(request)
        except Exception as error:
            error.add_note(f"In a worker process:\n{traceback.format_exc()}")
            answer = error
        answers.write(cloudpickle.dumps(answer))
        answers.flush()


if __name__ == "__main__":
    main()
