"""The measurements. Each yields results: dicts with `what`, `game`, `value` and `unit`."""

import importlib.util
import os
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias, TypeVar

from solitaire_env.support.extras import require_extra

from . import bench_loops as loops
from .bench_loops import Loop

Result: TypeAlias = dict[str, Any]
Results: TypeAlias = Iterator[Result]
Key = TypeVar("Key")

GAMES = {
    "fortress-of-mercy": "solitaire_env:FortressOfMercy-v0",
    "marie-rose": "solitaire_env:MarieRose-v0",
}
PEER = "OpenSpiel solitaire"
_USUAL, _GRAPH = "1,024 rows", "1,024 rows, graph"
_FIRST_STEP = (
    "import gymnasium as gym; env = gym.make({!r}); "
    "env.step(env.reset()[1]['action_mask'].argmax())"
)


def has_peer() -> bool:
    return importlib.util.find_spec("pyspiel") is not None


def _result(what: str, game: str | None, value: float, unit: str) -> Result:
    return {"format": 1, "what": what, "game": game, "value": value, "unit": unit}


def _rate(loop: Loop, seconds: float) -> float:
    began = time.perf_counter()
    steps = next(loop)
    while (elapsed := time.perf_counter() - began) < seconds:
        steps += next(loop)
    return steps / elapsed


def _speeds(each: Mapping[Key, Loop], rounds: int, seconds: float) -> dict[Key, float]:
    """Median steps a second. The loops take turns, so that all meet the same load."""
    turns = [[_rate(loop, seconds) for loop in each.values()] for _ in range(1 + rounds)]
    warm = zip(*turns[1:], strict=True)
    return dict(zip(each, map(statistics.median, warm), strict=True))


def _speed(what: str, game: str, value: float, against: str, theirs: float | None) -> Result:
    result = _result(what, game, value, "steps/s")
    if theirs:
        result.update(against=against, against_value=theirs, ratio=value / theirs)
    return result


def _beside(
    game: str, ours: Mapping[str, Loop], against: str, theirs: Loop, rounds: int, seconds: float
) -> Results:
    speeds = _speeds({**ours, against: theirs}, rounds, seconds)
    for what in ours:
        yield _speed(what, game, speeds[what], against, speeds[against])


def steps(rounds: int, seconds: float) -> Results:
    """Every loop takes its turn in each round, so one speed of the peer is behind every ratio."""
    each = {(PEER, ""): loops.open_spiel()} if has_peer() else {}
    for game, env_id in GAMES.items():
        each["single env", game] = loops.single(env_id)
        each[_USUAL, game] = loops.vector(env_id, 1024)
        each["1,024 rows, 2 threads", game] = loops.vector(env_id, 1024, threads=2)
        each["4,096 rows, 2 threads", game] = loops.vector(env_id, 4096, threads=2)
        each[_GRAPH, game] = loops.vector(env_id, 1024, observation="graph")
    each["single env", "CartPole"] = loops.cart_pole()
    each[_USUAL, "CartPole"] = loops.cart_pole_vector(1024)
    speeds = _speeds(each, rounds, seconds)
    peer = speeds.pop((PEER, ""), None)
    for (what, game), value in speeds.items():
        against = (_USUAL, speeds[_USUAL, game]) if what == _GRAPH else (PEER, peer)
        yield _speed(what, game, value, *against)


def batch(rounds: int, seconds: float) -> Results:
    for game, env_id in GAMES.items():
        ours = {"successors": loops.successors(env_id, 1024)}
        if game == "marie-rose":  # random games of the other are a few moves long
            ours["64 guesses, 30 moves"] = loops.guesses(env_id, 64, 30)
            ours["rollout, 1,024 rows"] = loops.rollout(game, 1024)
        for rows in (1024, 10_240):
            for what, loop in loops.tree_operations(env_id, rows).items():
                ours[f"{what}, {rows:,} rows"] = loop
        yield from _beside(game, ours, _USUAL, loops.vector(env_id, 1024), rounds, seconds)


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


def _kilobytes_a_row(make: Callable[[str, int], Loop], of: str, rows: int, total: int) -> float:
    """The most that is held at once over `total` steps, the arrays that are returned included."""
    next(make(of, 2))  # loads the kernels, which are no part of a row
    tracemalloc.start()
    try:
        _play(make(of, rows), total)
        return tracemalloc.get_traced_memory()[1] / rows / 1000
    finally:
        tracemalloc.stop()


def _play(loop: Loop, total: int) -> Loop:
    while total > 0:
        total -= next(loop)
    return loop


def memory(rounds: int, seconds: float) -> Results:
    for game, env_id in GAMES.items():
        size = _kilobytes_a_row(loops.vector, env_id, 1024, 100_000)
        yield _result("memory a row", game, size, "KB")


def scaling(rounds: int, seconds: float) -> Results:
    for game, env_id in GAMES.items():
        ours = {
            "10,240 rows": loops.vector(env_id, 10_240),
            "1,024 rows, after 10M steps": _play(loops.vector(env_id, 1024), 10_000_000),
        }
        yield from _beside(game, ours, _USUAL, loops.vector(env_id, 1024), rounds, seconds)
        for rows in (1024, 10_240):
            size = _kilobytes_a_row(loops.vector, env_id, rows, 10_000_000)
            yield _result(f"memory a row, {rows:,} rows, 10M steps", game, size, "KB")

    game = "marie-rose"
    ours = {"rollout, 10,240 rows": loops.rollout(game, 10_240)}
    yield from _beside(
        game, ours, "rollout, 1,024 rows", loops.rollout(game, 1024), rounds, seconds
    )
    for rows in (1024, 10_240):
        size = _kilobytes_a_row(loops.rollout, game, rows, 1)
        yield _result(f"memory a row, rollout, {rows:,} rows", game, size, "KB")


def training(rounds: int, seconds: float) -> Results:
    """A turn is a whole update, of a second or more, so there are at most three rounds."""
    require_extra("train", "torch", "stable_baselines3", "sb3_contrib")
    from ..training.hardware import tuned_torch

    with tuned_torch(1):
        for game in GAMES:
            for policy in ("graph", "moves", "mlp"):
                ours = {f"training, {policy}": loops.learning(game, policy, stock_parts=False)}
                stock = loops.learning(game, policy, stock_parts=True)
                yield from _beside(game, ours, "DummyVecEnv", stock, min(rounds, 3), seconds)


PARTS = {part.__name__: part for part in (steps, batch, start, memory, scaling, training)}
