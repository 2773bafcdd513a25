import re
import shutil
from dataclasses import replace
from html import unescape
from pathlib import Path

import cv2
import numpy as np
import pytest

from peddet.evaluation import coco
from peddet.runs import optimize
from peddet.search.run_folder import RunFolder
from peddet.training.recipe import Recipe

SMALL = Recipe(views=50, template_rounds=1, mining_rounds=1, rows=150, held_out_rows=400, population=8, generations=2)


class Page:
    """Enough of a reader for peddet's own pages."""

    def __init__(self, path):
        self.html = re.sub(r"<script.*?</script>", "", Path(path).read_text(), flags=re.S)

    @staticmethod
    def words(html):
        return " ".join(unescape(re.sub(r"<[^>]*>", "", html)).split())

    def paragraph(self, name):
        return self.words(re.search(rf'<p[^>]* id="{name}">(.*?)</p>', self.html, re.S)[1])

    def rows(self, name):
        """The cells of each row under the headings."""
        body = re.search(rf'<table[^>]*="{name}">.*?</thead>(.*?)</table>', self.html, re.S)[1]
        return [[self.words(cell) for cell in re.split(r"<td[^>]*>", row)[1:]] for row in body.split("<tr")[1:]]

    def commands(self):
        return list(dict.fromkeys(map(unescape, re.findall(r"<code>peddet (.*?)</code>", self.html))))

    def captions(self):
        found = re.findall(r"<figcaption>(.*?)</figcaption>", self.html, re.S)
        return [dict(self.words(line).split(": ", 1) for line in one.split("</div>")[:-1]) for one in found]


@pytest.fixture(scope="session")
def page_at():
    return Page


@pytest.fixture(scope="session")
def hard_run(sample_labels, tmp_path_factory):
    """A run on synthetic frames in which every third person has faded into noise, and whose model is compressed."""
    root = tmp_path_factory.mktemp("hard")
    data = Path(shutil.copytree(sample_labels, root / "data"))
    rng = np.random.default_rng(0)
    for labels in sorted(data.glob("*.json")):
        for frame in coco.read_labels(labels).frames:
            image = frame.read().astype(float)
            for x1, y1, x2, y2 in frame.people[::3].astype(int):
                person = image[max(y1 - 2, 0) : y2 + 2, max(x1 - 2, 0) : x2 + 2]
                person += rng.uniform(0.6, 1) * (np.percentile(person, 25) - person)
            cv2.imwrite(str(frame.path), (image + rng.normal(0, 8, image.shape)).clip(0, 255).astype(np.uint8))
    optimize.on_frames(data, RunFolder(root / "run"), replace(SMALL, vectors=12, false_alarms=0.25), jobs=1)
    return root / "run"
