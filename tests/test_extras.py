import pytest

from peddet import PeddetError, errors


def test_a_missing_module_gives_one_line_with_the_command_that_installs_it():
    errors.require("export", "numpy", subject="export")
    with pytest.raises(PeddetError) as refused:
        errors.require("ros", "numpy", "no_such_module", subject="drive.bag")
    assert str(refused.value) == (
        "drive.bag: needs no_such_module, from the extra 'ros'; in a clone of peddet, run: pip install \".[ros]\""
    )
