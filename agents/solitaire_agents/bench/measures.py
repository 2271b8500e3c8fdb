"""The measurements. Each yields results: dicts with `what`, `game`, `value` and `unit`."""

import importlib.util
import os
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from solitaire_env.support.extras import require_extra

from . import loops
from .loops import Loop

Results: TypeAlias = Iterator[dict[str, Any]]

GAMES = {
    "fortress-of-mercy": "solitaire_env:FortressOfMercy-v0",
    "marie-rose": "solitaire_env:MarieRose-v0",
}
PEER = "OpenSpiel solitaire"
_FIRST_STEP = (
    "import gymnasium as gym; env = gym.make({!r}); "
    "env.step(env.reset()[1]['action_mask'].argmax())"
)


def has_peer() -> bool:
    return importlib.util.find_spec("pyspiel") is not None


def _result(what: str, game: str | None, value: float, unit: str, **more: Any) -> dict[str, Any]:
    return {"format": 1, "what": what, "game": game, "value": value, "unit": unit, **more}


def _rate(loop: Loop, seconds: float) -> float:
    began = time.perf_counter()
    steps = loop()
    while (elapsed := time.perf_counter() - began) < seconds:
        steps += loop()
    return steps / elapsed


def _alternate(
    what: str,
    game: str | None,
    loop: Loop,
    against: Mapping[str, Loop],
    rounds: int,
    seconds: float,
) -> dict[str, Any]:
    """Median speed, and its ratio to that of the loop `against`, if any. They take turns, so that
    both meet the same load on the machine."""
    each = [loop, *against.values()]
    rates = [[_rate(one, seconds) for one in each] for _ in range(1 + rounds)][1:]  # one to warm up
    result = _result(what, game, statistics.median(row[0] for row in rates), "steps/s")
    for name in against:
        result["against"] = name
        result["against_value"] = statistics.median(theirs for _, theirs in rates)
        result["ratio"] = result["value"] / result["against_value"]
    return result


def steps(rounds: int, seconds: float) -> Results:
    peer = {PEER: loops.open_spiel()} if has_peer() else {}
    for game, env_id in GAMES.items():
        ours = {
            "single env": loops.single(env_id),
            "1,024 rows": loops.vector(env_id, 1024),
            "4,096 rows, 2 threads": loops.vector(env_id, 4096, threads=2),
        }
        for what, loop in ours.items():
            yield _alternate(what, game, loop, peer, rounds, seconds)
    yield _alternate("single env", "CartPole", loops.cart_pole(), peer, rounds, seconds)
    yield _alternate("1,024 rows", "CartPole", loops.cart_pole_vector(1024), peer, rounds, seconds)


def _time_process(code: str, **variables: str) -> float:
    began = time.perf_counter()
    subprocess.run(
        [sys.executable, "-c", code], check=True, env=os.environ | variables, stderr=subprocess.PIPE
    )
    return time.perf_counter() - began


def start(rounds: int, seconds: float) -> Results:
    """One set of kernels serves every game, so compiling is timed once."""
    with tempfile.TemporaryDirectory() as cache:
        cold = _time_process(_FIRST_STEP.format(GAMES["marie-rose"]), NUMBA_CACHE_DIR=cache)
        yield _result("first step, compiling", None, cold, "s")
        for game, env_id in GAMES.items():
            code = _FIRST_STEP.format(env_id)
            times = [_time_process(code, NUMBA_CACHE_DIR=cache) for _ in range(rounds)]
            yield _result("first step, warm cache", game, statistics.median(times), "s")


def _bytes_a_row(env_id: str, rows: int, total: int) -> float:
    """The most that is held at once: the env, its spaces, and what its steps return."""
    loops.vector(env_id, 1)()  # loads the kernels, which are no part of a row
    tracemalloc.start()
    try:
        loop, done = loops.vector(env_id, rows), 0
        while done < total:
            done += loop()
        return tracemalloc.get_traced_memory()[1] / rows
    finally:
        tracemalloc.stop()


def memory(rounds: int, seconds: float) -> Results:
    for game, env_id in GAMES.items():
        yield _result("memory a row", game, _bytes_a_row(env_id, 1024, 100_000) / 1000, "KB")


def scaling(rounds: int, seconds: float) -> Results:
    for game, env_id in GAMES.items():
        base = {"1,024 rows": loops.vector(env_id, 1024)}
        yield _alternate("10,240 rows", game, loops.vector(env_id, 10_240), base, rounds, seconds)
        old, done = loops.vector(env_id, 1024), 0
        while done < 10_000_000:
            done += old()
        base = {"a new env": loops.vector(env_id, 1024)}
        yield _alternate("1,024 rows, after 10M steps", game, old, base, rounds, seconds)
        for rows in (1024, 10_240):
            what = f"memory a row, {rows:,} rows, 10M steps"
            yield _result(what, game, _bytes_a_row(env_id, rows, 10_000_000) / 1000, "KB")


def training(rounds: int, seconds: float) -> Results:
    require_extra("train", "torch", "stable_baselines3", "sb3_contrib")
    from ..training.hardware import torch_threads
    from .training import learning

    with torch_threads(1):
        for game in GAMES:
            for policy in ("moves", "mlp"):
                stock = {"DummyVecEnv": learning(game, policy, stock_parts=True)}
                ours = learning(game, policy, stock_parts=False)
                yield _alternate(f"training, {policy}", game, ours, stock, rounds, seconds)


PARTS = {part.__name__: part for part in (steps, start, memory, scaling, training)}
