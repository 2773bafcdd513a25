import re
import shutil

import pytest


@pytest.mark.parametrize("page", ["README.md", "docs/library.md"])
def test_the_python_examples_run(page, repository, tmp_path, monkeypatch, capsys):
    shutil.copytree(repository / "sample_data", tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (repository / page).read_text(), re.DOTALL)
    exec("\n".join(examples), {})
    assert capsys.readouterr().out


def test_links_between_pages_lead_somewhere(repository):
    for page in [repository / "README.md", *repository.glob("docs/*.md"), *repository.glob("models/*.md")]:
        for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
