"""The package as users get it: in fresh environments, outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

import pytest
from local_ray import two_node_cluster
from paths import ROOT

import solitaire_env

pytestmark = pytest.mark.heavy

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
PINS = dict(re.findall(r"^([\w.-]+)==(.+)$", (ROOT / "constraints.txt").read_text(), re.MULTILINE))
FLOOR = re.compile(r"([\w-]+)>=([\d.]+)")
TEST_TOOLS = [f"{name}=={PINS[name]}" for name in ("pytest", "hypothesis")]


def run(*command, status=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=1200, **options)
    assert done.returncode == status, f"{command}\n{done.stdout[-8000:]}\n{done.stderr[-8000:]}"
    return done


class Environment:
    """A new virtual environment, whose commands run in an empty folder."""

    def __init__(self, folder, python):
        self.folder = folder
        self.python = folder / "venv/bin/python"
        self.variables = {k: v for k, v in os.environ.items() if not k.startswith("PYTHON")}
        run(python, "-m", "venv", folder / "venv")

    def run(self, program, *arguments, **options):
        options = {"cwd": self.folder, "env": self.variables} | options
        return run(self.python.with_name(program), *arguments, **options)

    def install(self, *requirements, unpinned=()):
        pins = self.folder / "pins.txt"
        pins.write_text("".join(f"{k}=={v}\n" for k, v in PINS.items() if k not in unpinned))
        self.run("pip", "install", "--no-compile", "-c", pins, *requirements)

    def versions(self):
        listed = json.loads(self.run("pip", "list", "--format=json").stdout)
        return {package["name"].lower(): package["version"] for package in listed}

    def evaluate(self, game, *agents, deals):
        flags = [f"--agent={agent}" for agent in agents]
        done = self.run("solitaire", "evaluate", game, *flags, f"--deals={deals}", "--json")
        return [json.loads(line) for line in done.stdout.splitlines()]

    def passed_tests(self, source, *selection):
        """Run quick tests against the installed package, and count the passes."""
        paths = [source / "tests" / name for name in selection or [""]]
        flags = ["-q", "-m", "not heavy", "-p", "no:cacheprovider"]
        return int(re.search(r"(\d+) passed", self.run("pytest", *flags, *paths).stdout)[1])


@pytest.fixture
def new_environment():
    # Not under tmp_path, which pytest keeps: torch takes gigabytes.
    with tempfile.TemporaryDirectory() as folder:
        yield lambda python=sys.executable: Environment(Path(folder), python)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A git repository of the working tree, uncommitted changes included."""
    folder = tmp_path_factory.mktemp("source")
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listed.stdout.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=no"]
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "The working tree"]):
        run("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source):
    """Built from the source distribution, so that a file missing from either shows."""
    run(sys.executable, "-m", "build", cwd=source)
    return next(source.glob("dist/*.whl"))


def test_the_wheel_holds_both_packages_whole_and_nothing_else(source, wheel):
    packages = ["solitaire_env", "agents/solitaire_agents"]
    tracked = run("git", "ls-files", *packages, cwd=source).stdout.split()
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert shipped == {name.removeprefix("agents/") for name in tracked}
    assert {"solitaire_env/py.typed", "solitaire_agents/py.typed"} <= shipped
    assert wheel.name == f"solitaire_env-{solitaire_env.__version__}-py3-none-any.whl"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_core_evaluates_without_torch_and_the_extra_trains(new_environment, source, wheel, origin):
    url = wheel.as_uri() if origin == "wheel" else f"git+file://localhost{source}"
    environment = new_environment()
    environment.install(f"solitaire-env @ {url}")
    assert "torch" not in environment.versions()
    for game in ("fortress-of-mercy", "marie-rose"):
        random, *shipped = environment.evaluate(
            game, "random", "ppo", "search", deals="10000:10016"
        )
        assert len(shipped) == 2
        for report in shipped:
            assert (report["games"], report["illegal_actions"]) == (16, 0)
            assert report["wins"] > random["wins"]

    train = ["solitaire", "train", "fortress-of-mercy", "--steps=200000", "--out=run"]
    refusal = environment.run(*train, status=2).stderr
    assert "pip install" in refusal and "[train]" in refusal and refusal.count("\n") == 1

    environment.install(f"solitaire-env[train] @ {url}")
    environment.run(*train)
    random, trained = environment.evaluate(
        "fortress-of-mercy", "random", "run", deals="10000:10300"
    )
    assert trained["illegal_actions"] == 0
    assert trained["mean_cards_home"] > random["mean_cards_home"]


@pytest.mark.parametrize("python", ["3.11.0", "3.11.2", "3.12.0", "3.13.0", "3.14.0"])
def test_the_pins_are_whole_and_have_wheels_for_each_python_that_the_readme_names(python):
    """3.11.2 is Debian 12's. This resolves, and needs no such interpreter."""
    assert "Python 3.11 to 3.14" in (ROOT / "README.md").read_text("utf-8")
    wanted = ["pyproject.toml", "--all-extras", "--constraints=constraints.txt"]
    wanted += ["--group=rllib", "--group=server"]
    target = [f"--python-version={python}", "--python-platform=x86_64-manylinux_2_36"]
    flags = ["--only-binary=:all:", "--no-header", "--no-annotate", "--no-python-downloads"]
    done = run(sys.executable, "-m", "uv", "pip", "compile", *wanted, *target, *flags, cwd=ROOT)
    assert f"numba=={PINS['numba']}" in done.stdout
    assert set(done.stdout.split()) <= {f"{k}=={v}" for k, v in PINS.items()}, "run `make pins`"


def test_the_oldest_supported_dependencies(new_environment, source, wheel):
    extras = PROJECT["optional-dependencies"]["notebooks"]
    wanted = PROJECT["dependencies"] + [line for line in extras if "jupyterlab" not in line]
    floors = dict(FLOOR.match(line).groups() for line in wanted)
    environment = new_environment()
    environment.install(
        wheel, *(f"{k}=={v}" for k, v in floors.items()), *TEST_TOOLS, unpinned=PINS
    )
    installed = environment.versions()
    assert all(installed[name].startswith(floor) for name, floor in floors.items())
    assert environment.passed_tests(source) > 300


def test_the_newest_dependencies_on_the_newest_python(new_environment, source, wheel):
    """Past our ceilings too, so that this says when one can be raised, or why not."""
    environment = new_environment(os.environ.get("PYTHON_313") or sys.executable)
    names = [FLOOR.match(line)[1] for line in PROJECT["dependencies"]]
    environment.install(*names, *TEST_TOOLS, unpinned=PINS)
    environment.install("--no-deps", wheel)
    assert environment.passed_tests(source) > 300


def test_rllib_learns_on_a_cluster_with_the_gymnasium_it_pins(new_environment, source, wheel):
    environment = new_environment()
    environment.install(f"{wheel}[train]", "ray[rllib]", *TEST_TOOLS, unpinned=["gymnasium"])
    assert environment.versions()["gymnasium"] == "1.2.2"
    assert environment.passed_tests(source, "env/envs/test_subprocesses.py") == 4

    brief = ["--game=mini-fortress", "--iterations=12"]  # the full game takes far longer
    script = [source / "examples/rllib_ppo.py", *brief, "--out=checkpoint"]
    with two_node_cluster(python=environment.python) as cluster:
        printed = environment.run("python", *script, f"--ray={cluster.address}", env=cluster.env)
    returns = [float(found) for found in re.findall(r"mean return (\d\.\d+)", printed.stdout)]
    assert returns[-1] > returns[0] + 0.1
    assert re.search(r"won [1-9]\d* of 200, with 0 illegal actions", printed.stdout)
    assert (environment.folder / "checkpoint/rllib_checkpoint.json").exists()
