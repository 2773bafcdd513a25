import os
import sqlite3
from contextlib import closing
from pathlib import PureWindowsPath

import pytest

from peddet.sources.bag_files import sqlite_uri


@pytest.mark.skipif(os.name != "posix", reason="here //tmp/a is /tmp/a, so that a share can be imitated")
def test_a_database_on_a_windows_share_opens(tmp_path):
    path = tmp_path / "drive #1.db3"
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE topics (id)")
    on_share = PureWindowsPath(f"/{path}")
    assert on_share.drive.startswith("\\\\")
    with closing(sqlite3.connect(f"{sqlite_uri(on_share)}?mode=ro", uri=True)) as database:
        assert database.execute("SELECT * FROM topics").fetchall() == []
    assert sqlite_uri(PureWindowsPath("C:/a.db3")) == "file:///C:/a.db3"
