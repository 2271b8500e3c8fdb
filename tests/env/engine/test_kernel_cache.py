"""The cache of compiled kernels, tried on a small kernel in real processes."""

import collections
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import numba
import pytest
from packaging.requirements import Requirement
from paths import ROOT

from solitaire_env.engine import cache
from solitaire_env.engine.jit import kernel

SOURCES = {
    "solitaire_values": "STEP = 1\nUNUSED = 0\n",
    "solitaire_callee": """
from solitaire_env.engine.jit import helper
from solitaire_values import STEP, UNUSED

@helper
def following(number):
    return number + STEP
""",
    "solitaire_caller": """
from solitaire_callee import following
from solitaire_env.engine.jit import kernel

@kernel
def answer(number):
    return following(number)
""",
}
ASK = """
from solitaire_caller import answer
{}
print(answer(10), "loaded" if answer.compiled.stats.cache_hits else "compiled")
"""


class Install:
    def __init__(self, folder, kept):
        self.folder, self.kept = folder, kept
        folder.mkdir()
        for name, text in SOURCES.items():
            (folder / f"{name}.py").write_text(text)

    def edit(self, name, old, new):
        path = self.folder / f"{name}.py"
        path.write_text(path.read_text().replace(old, new))

    def ask(self, first=""):
        done = subprocess.run(
            [sys.executable, "-B", "-c", ASK.format(first)],
            cwd=self.folder,
            env=os.environ | {"NUMBA_CACHE_DIR": str(self.kept)},
            capture_output=True,
            text=True,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.strip()


@pytest.fixture
def install(tmp_path):
    install = Install(tmp_path / "install", tmp_path / "cache")
    assert install.ask() == "11 compiled"
    return install


def test_a_failed_write_is_no_error_and_leaves_no_old_code_in_use(install):
    pytest.importorskip("resource")
    [index], [code] = (list(install.kept.rglob(pattern)) for pattern in ("*.nbi", "*.nbc"))
    limit = (index.stat().st_size + code.stat().st_size) // 2  # the index fits; the code does not
    install.edit("solitaire_callee", "+ STEP", "- STEP")
    limited = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))"
    assert install.ask(limited) == "9 compiled"
    assert install.ask() == "9 compiled"


@pytest.mark.heavy
def test_only_what_reaches_a_kernel_makes_it_compile_again(install):
    install.edit("solitaire_values", "UNUSED = 0", "UNUSED = 5")
    install.edit("solitaire_callee", "@helper", "# A remark.\n@helper")
    assert install.ask() == "11 loaded"
    install.edit("solitaire_values", "STEP = 1", "STEP = 2")
    assert install.ask() == "12 compiled"


@pytest.mark.heavy
def test_a_file_edited_after_it_was_imported_is_not_mistaken_for_the_old_code(install):
    assert install.ask("open('solitaire_values.py', 'w').write('STEP = UNUSED = 3')") == "11 loaded"
    assert install.ask() == "13 compiled"


@pytest.mark.heavy
@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_a_damaged_file_is_replaced_and_another_install_keeps_its_own(install, tmp_path, pattern):
    [path] = install.kept.rglob(pattern)
    other = Install(tmp_path / "other", install.kept)
    assert other.ask() == "11 compiled"
    path.write_bytes(path.read_bytes()[:100])
    assert [install.ask() for _ in range(3)] == ["11 compiled", "11 compiled", "11 loaded"]
    assert other.ask() == "11 loaded"


def test_a_named_tuple_with_its_names_in_another_order_is_other_code():
    def stamp(names):
        columns = collections.namedtuple("Columns", names)(0, 1)

        def read():
            return columns.rank

        read.__module__ = cache.__name__
        return cache.stamp(read, {})

    assert stamp("rank suit") == stamp("rank suit") != stamp("suit rank")


def doubled(number):
    return 2 * number


def test_the_users_own_functions_keep_their_cache_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    ours = kernel(doubled)
    assert ours(4) == 8
    theirs = Path(numba.njit(cache=True)(doubled).stats.cache_path)
    assert theirs.parent == tmp_path
    assert theirs in Path(ours.compiled.stats.cache_path).parents


def test_a_kernels_own_error_is_not_blamed_on_the_cache():
    with pytest.raises(numba.TypingError) as raised:
        kernel(doubled)(None)
    assert not cache.is_to_blame(raised.value)


def test_no_numba_newer_than_the_tested_one_is_allowed():
    """engine/jit.py passes options that Numba does not document."""
    pyproject = ROOT / "pyproject.toml"
    needs = map(Requirement, tomllib.loads(pyproject.read_text())["project"]["dependencies"])
    [allowed] = [need.specifier for need in needs if need.name == "numba"]
    pins = pyproject.with_name("constraints.txt").read_text()
    major, minor = map(int, re.search(r"^numba==(\d+)\.(\d+)", pins, re.MULTILINE).groups())
    assert f"{major}.{minor}.0" in allowed
    assert f"{major}.{minor + 1}.0" not in allowed


def test_with_numba_switched_off_the_error_names_the_switch():
    code = "import solitaire_env; solitaire_env.SolitaireEnv().reset()"
    variables = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run(
        [sys.executable, "-c", code], env=variables, capture_output=True, text=True, timeout=120
    )
    assert "SolitaireError: NUMBA_DISABLE_JIT is set" in done.stderr.splitlines()[-1]
