"""Writing files, with real failures: a size limit, a full device, and rights that are missing."""

import contextlib
import errno
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from machine import files_limited_to

from solitaire_agents.storage.locks import sole_writer
from solitaire_env import SolitaireError
from solitaire_env.support.files import atomic_write, check_writable, write_text

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX's rights and limits")


@pytest.fixture
def folder():
    """One that any user can reach, as `tmp_path` is not."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        yield Path(name)


@contextlib.contextmanager
def as_a_plain_user():
    """Root may write anywhere."""
    if os.getuid() != 0:
        yield
        return
    os.setresuid(65534, 65534, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)


@pytest.mark.parametrize("size", [200, 200_000], ids=["in the flush", "in the write"])
def test_a_failed_write_names_its_file_and_keeps_the_old_one(folder, size):
    write_text(folder / "kept", "old")
    with pytest.raises(OSError) as failure, files_limited_to(100):
        write_text(folder / "kept", "x" * size)
    assert (failure.value.errno, failure.value.filename) == (errno.EFBIG, str(folder / "kept"))
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"kept": "old"}


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs Linux's full device")
def test_a_device_is_written_to_and_named():
    check_writable("/dev/full")
    with pytest.raises(OSError, match="No space left on device: '/dev/full'"):
        write_text("/dev/full", "x")


def test_a_file_in_a_folder_s_place_is_called_that(folder):
    write_text(folder / "file", "")
    with pytest.raises(NotADirectoryError, match="file/inner"):
        write_text(folder / "file/inner", "")


def test_another_file_s_failure_keeps_its_own_name(folder):
    with pytest.raises(FileNotFoundError, match="source"), atomic_write(folder / "copy") as file:
        file.write((folder / "source").read_bytes())


def test_the_longest_name_and_a_link_can_be_written(folder):
    (folder / "link").symlink_to("x" * 255)
    write_text(folder / "link", "new")
    assert (folder / "link").is_symlink() and (folder / ("x" * 255)).read_text() == "new"


def test_a_check_that_passes_leaves_nothing(folder):
    check_writable(folder / "new/folders/file")
    check_writable(folder / "new/folders", folder=True)
    check_writable(folder, folder=True)
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "is_folder", "code"),
    [
        ("shut/open", False, errno.EACCES),
        ("shut/new/file", False, errno.EACCES),
        ("shut", True, errno.EACCES),
        ("link", False, errno.EACCES),
        ("read-only", False, errno.EACCES),
        ("shut", False, errno.EISDIR),
        ("read-only", True, errno.ENOTDIR),
        ("read-only/file", False, errno.ENOTDIR),
        ("loop", False, errno.ELOOP),
        pytest.param("x" * 300, False, errno.ENAMETOOLONG, id="long"),
    ],
)
def test_what_cannot_be_written_is_refused_by_name(folder, name, is_folder, code):
    (folder / "shut").mkdir()
    for path, mode in {"shut/open": 0o666, "read-only": 0o444, "shut": 0o555}.items():
        (folder / path).touch()
        (folder / path).chmod(mode)
    (folder / "link").symlink_to("shut/open")
    (folder / "loop").symlink_to("loop")
    with pytest.raises(OSError) as failure, as_a_plain_user():
        check_writable(folder / name, folder=is_folder)
    assert (failure.value.errno, failure.value.filename) == (code, str(folder / name))


def test_a_disk_with_no_room_is_refused(folder):
    with pytest.raises(OSError, match=r"too large: .*rows\.csv"), files_limited_to(0):
        check_writable(folder / "rows.csv")
    assert list(folder.iterdir()) == []


def test_a_file_that_cannot_be_replaced_is_named_and_kept(folder):
    """Another user's file in a sticky folder refuses as an open file does on Windows."""
    if os.getuid() != 0:
        pytest.skip("needs two users")
    folder.chmod(0o1777)
    write_text(folder / "theirs", "first")
    with pytest.raises(PermissionError) as failure, as_a_plain_user():
        write_text(folder / "theirs", "second")
    assert failure.value.filename == str(folder / "theirs")
    assert [file.read_text() for file in folder.iterdir()] == ["first"]


def test_a_lock_outlasts_a_replaced_file_and_leaves_nothing(folder):
    (folder / "link").symlink_to("file")
    with sole_writer(folder / "file", ""):
        write_text(folder / "file", "new")
        with pytest.raises(SolitaireError, match="taken"), sole_writer(folder / "link", "taken"):
            pass
    assert sorted(path.name for path in folder.iterdir()) == ["file", "link"]


def test_a_lock_ends_with_its_process(folder):
    code = (
        "import pathlib, sys; from solitaire_agents.storage.locks import sole_writer\n"
        "with sole_writer(pathlib.Path(sys.argv[1]), ''): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, folder], **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(SolitaireError, match="taken"), sole_writer(folder, "taken"):
            pass
        holder.kill()
    with sole_writer(folder, "taken"):
        assert [path.name for path in folder.iterdir()] == [".lock"]
