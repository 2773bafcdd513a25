import shutil

import pytest

from peddet import boxes


def file_name(frame):
    return f"{frame.path.parent.name}_{frame.path.name}"


def write_yolo(labels, folder):
    for part in ("images/val", "labels/val"):
        (folder / part).mkdir(parents=True)
    (folder / "data.yaml").write_text("path: .\ntrain: images/val\nval: images/val\nnames: [car, Person, ignore]\n")
    for frame in labels.frames:
        image = shutil.copy(frame.path, folder / "images/val" / file_name(frame))
        lines = [
            f"{kind} "
            + " ".join(
                f"{value:.6f}"
                for value in [*boxes.centres(box[None])[0] / frame.size, *(box[2:] - box[:2]) / frame.size]
            )
            for kind, group in ((1, frame.people), (2, frame.ignored))
            for box in group
        ]
        if lines:
            (folder / "labels/val" / f"{image.stem}.txt").write_text("\n".join([*lines, "0 0.5 0.5 0.2 0.1\n"]))
    return folder


def write_voc(labels, folder):
    for part in ("JPEGImages", "Annotations"):
        (folder / part).mkdir(parents=True)
    for frame in labels.frames:
        image = shutil.copy(frame.path, folder / "JPEGImages" / file_name(frame))
        objects = [
            f"<object><name>PERSON</name><difficult>{hard}</difficult>\n<bndbox><xmin>{x1 + 1}</xmin>"
            f"<ymin>{y1 + 1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>\n"
            for hard, group in enumerate((frame.people, frame.ignored))
            for x1, y1, x2, y2 in group
        ]
        size = "<size><width>{}</width><height>{}</height></size>".format(*frame.size)
        if objects:
            text = f"<annotation>\n<filename>C:\\old\\{image.name}</filename>{size}\n{''.join(objects)}</annotation>"
            (folder / "Annotations" / f"{image.stem}.xml").write_text(text)
    return folder


@pytest.fixture(scope="session")
def exporters():
    return {"yolo": write_yolo, "voc": write_voc}
