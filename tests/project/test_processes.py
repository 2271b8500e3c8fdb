"""What must hold of a whole process: imports, forks, a read-only install, and bounds checks."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from paths import TESTS

import solitaire_env

PLAY = """
import gymnasium as gym
import solitaire_env

def play(envs):
    _, info = envs.reset(seed=0)
    for seed in range(30):
        observations, *_, info = envs.step(solitaire_env.sample_actions(info["action_mask"], seed))
    return observations.tolist()

envs = gym.make_vec("solitaire_env:MarieRose-v0", num_envs=8, threads=2)
"""


def python(*arguments, cwd=None, env=None):
    done = subprocess.run(
        [sys.executable, *arguments], cwd=cwd, env=env, capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def script(*parts, **keywords):
    return python("-c", "\n".join(map(textwrap.dedent, parts)), **keywords)


def environment(**changes):
    """This process's, less anything that tells Numba where to keep its cache."""
    kept = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA_")}
    return kept | {key: str(value) for key, value in changes.items()}


@pytest.fixture
def install(tmp_path):
    """A copy of the package, which a script run in the folder above it imports."""
    source, target = Path(solitaire_env.__file__).parent, tmp_path / "solitaire_env"
    return shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_it_imports_nothing_heavy_and_its_threads_survive_a_fork():
    printed = script(
        PLAY,
        """
        import multiprocessing, sys

        def play_in_child():
            sys.exit(play(envs) != expected)

        expected = play(envs)
        child = multiprocessing.get_context("fork").Process(target=play_in_child, daemon=True)
        child.start()
        child.join(60)
        heavy = {"torch", "stable_baselines3", "solitaire_agents", "PIL", "matplotlib", "ray"}
        print(child.exitcode, sorted(heavy & set(sys.modules)))
        """,
    )
    assert printed == "0 []"


@pytest.mark.heavy
def test_it_leaves_the_thread_count_of_torch_alone():
    pytest.importorskip("torch")
    before = "import torch; torch.set_num_threads(3)"
    assert script(before, PLAY, "play(envs); print(torch.get_num_threads())") == "3"


@pytest.mark.heavy
def test_it_runs_from_a_read_only_install_with_no_home(install, tmp_path):
    # Permissions do not bind root, so a file also stands wherever a cache folder would go.
    folders = [install, *(path for path in install.rglob("*") if path.is_dir())]
    home = tmp_path / "home"
    home.touch()
    for folder in folders:
        (folder / "__pycache__").touch()
        folder.chmod(0o555)
    files = sorted(tmp_path.rglob("*"))
    try:
        printed = script(
            PLAY,
            "print(solitaire_env.__file__, play(envs))",
            cwd=tmp_path,
            env=environment(HOME=home, XDG_CACHE_HOME=home / "cache"),
        )
    finally:
        for folder in folders:
            folder.chmod(0o755)
    assert printed == f"{install / '__init__.py'} {script(PLAY, 'print(play(envs))')}"
    assert sorted(tmp_path.rglob("*")) == files


@pytest.mark.heavy
def test_the_engine_stays_within_its_arrays(tmp_path):
    # Numba ignores the setting on a warm cache, hence a cache of its own.
    checked = environment(NUMBA_BOUNDSCHECK=1, NUMBA_CACHE_DIR=tmp_path)
    overrun = """
        import numpy, solitaire_env
        from solitaire_env.engine import calls
        state = solitaire_env.Game.from_deal("fortress", 1)._state
        try:
            calls.observe_flats(state, numpy.empty(1000, numpy.float32)[None, :3])
        except IndexError:
            print("caught")
    """
    assert script(overrun, env=checked) == "caught"

    files = ["env/engine/test_against_reference.py", "env/engine/test_interrupts.py"]
    files += ["env/envs/test_env.py", "env/envs/test_vector_env.py", "env/test_batch.py"]
    files += ["agents/test_kernel_safety.py"]
    options = ["-q", "-p", "no:cacheprovider", "-k", "not checker"]
    assert " passed" in python("-m", "pytest", *options, *files, cwd=TESTS, env=checked)
