import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from unittest.mock import Mock

import pytest

from peddet.errors import PeddetError
from peddet.files import atomic


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "result.txt"
    atomic.write(path, "old")
    with pytest.raises(ZeroDivisionError), atomic.replacing(path) as file:
        file.write(b"new")
        raise ZeroDivisionError
    assert [(entry.name, entry.read_text()) for entry in tmp_path.iterdir()] == [("result.txt", "old")]


def test_an_unwritable_place_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(PeddetError, match=r"below\.txt: cannot be written"):
        atomic.write(tmp_path / "file" / "below.txt", "")


posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links, modes and pipes")


@posix_only
def test_a_link_is_written_through_and_its_file_keeps_its_mode(tmp_path):
    (tmp_path / "real.txt").write_text("old")
    (tmp_path / "real.txt").chmod(0o640)
    (tmp_path / "link.txt").symlink_to("real.txt")
    atomic.write(tmp_path / "link.txt", "new")
    assert (tmp_path / "link.txt").is_symlink()
    assert ((tmp_path / "real.txt").read_text(), (tmp_path / "real.txt").stat().st_mode & 0o777) == ("new", 0o640)


@posix_only
def test_a_pipe_is_written_through(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.csv")
    with ThreadPoolExecutor(1) as pool:
        received = pool.submit(pipe.read_text)
        atomic.write(pipe, "rows")
    assert received.result() == "rows" and pipe.is_fifo()


def test_a_read_only_file_is_refused(tmp_path):
    atomic.write(path := tmp_path / "kept.txt", "old")
    path.chmod(0o444)
    with pytest.raises(PeddetError, match=r"kept\.txt: is read-only"):
        atomic.write(path, "new")
    assert path.read_text() == "old"


def test_a_second_writer_is_refused_and_the_first_unharmed(tmp_path):
    with atomic.replacing(path := tmp_path / "result.txt") as file:
        file.write(b"first")
        with pytest.raises(PeddetError, match=r"result\.txt"):
            atomic.write(path, "second")
    assert [(entry.name, entry.read_text()) for entry in tmp_path.iterdir()] == [("result.txt", "first")]


def test_the_draft_of_a_killed_process_is_cleared_away(tmp_path):
    program = "import os, pathlib, sys; from peddet.files import atomic\n"
    program += "with atomic.replacing(pathlib.Path(sys.argv[1])): os._exit(0)"
    subprocess.run([sys.executable, "-c", program, tmp_path / "result.txt"], check=True)
    assert {entry.suffix for entry in tmp_path.iterdir()} == {".part", ".lock"}
    atomic.write(tmp_path / "result.txt", "new")
    assert [entry.name for entry in tmp_path.iterdir()] == ["result.txt"]


@posix_only
def test_the_lock_suits_nfs_and_smb(tmp_path, monkeypatch):
    """NFS locks only a file that is open for writing, and SMB then refuses writes through any other descriptor."""
    fcntl, locked = pytest.importorskip("fcntl"), []

    def flock(file, operation):
        assert fcntl.fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
        locked.append(os.fstat(file))

    monkeypatch.setattr(fcntl, "flock", flock)
    with atomic.replacing(tmp_path / "result.txt") as file:
        assert locked and not os.path.samestat(locked[-1], os.fstat(file.fileno()))


@posix_only
@pytest.mark.parametrize(("number", "is_refused"), [(errno.EACCES, True), (errno.ENOLCK, False)])
def test_a_share_s_refusal_is_told_from_its_lack_of_locks(tmp_path, monkeypatch, number, is_refused):
    monkeypatch.setattr("fcntl.flock", Mock(side_effect=OSError(number, "")))
    with pytest.raises(PeddetError, match="another run") if is_refused else nullcontext():
        atomic.write(tmp_path / "result.txt", "new")
    assert (tmp_path / "result.txt").exists() != is_refused


def test_checking_an_output_leaves_nothing_behind(tmp_path):
    atomic.check_outputs([tmp_path / "new" / "deeper" / "result.txt"], [])
    assert not list(tmp_path.iterdir())
    with pytest.raises(PeddetError, match="is a folder"):
        atomic.check_outputs([tmp_path], [])
