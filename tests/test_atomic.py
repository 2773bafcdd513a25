import pytest

from peddet import atomic
from peddet.errors import PeddetError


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
