"""From what a user names to the frames in it."""

import glob
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from peddet.errors import PeddetError, reading
from peddet.sources.frame import Frame
from peddet.sources.stills import is_image, read_image

VIDEO_SUFFIXES = frozenset(
    {".avi", ".flv", ".h264", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm", ".wmv"}
)


@dataclass(frozen=True)
class Source:
    """One video, or a run of stills whose frame numbers count together."""

    name: str  # what outputs are called after
    files: tuple[Path, ...]

    @property
    def is_video(self) -> bool:
        return not is_image(self.files[0])

    def count(self) -> int | None:
        if not self.is_video:
            return len(self.files)
        from peddet.sources.video import count_frames

        return count_frames(self.files[0])

    def frames(self, on_error: Callable[[PeddetError], None] | None = None) -> Iterator[Frame]:
        """The frames in order. With `on_error`, a bad file is reported to it and the rest still come."""
        for index, path in enumerate(self.files):
            try:
                if self.is_video:
                    from peddet.sources.video import read_video

                    yield from read_video(path)
                else:
                    yield Frame(read_image(path), index, None, str(path))
            except PeddetError as error:
                if on_error is None:
                    raise
                on_error(error)


def find_sources(named: str | PathLike[str]) -> list[Source]:
    """A file is itself. A folder or glob gives each of its videos, then its images as one source."""
    path = Path(named).expanduser()
    with reading(path):
        if path.is_dir():
            files, name = list(path.iterdir()), path.resolve().name
        elif path.exists() or not re.search(r"[*?[]", str(path)):
            path.stat()
            return [Source(path.stem, (path,))]
        else:
            files = [Path(match) for match in glob.glob(str(path), recursive=True)]  # noqa: PTH207
            name = files[0].resolve().parent.name if files else ""
        files = sorted((file for file in files if _is_footage(file)), key=_natural_order)
    if not files:
        raise PeddetError(named, "no videos or images there", "check the path; only a ** glob enters subfolders")
    stills = tuple(filter(is_image, files))
    videos = [Source(file.stem, (file,)) for file in files if not is_image(file)]
    return [*videos, Source(name, stills)] if stills else videos


def _is_footage(path: Path) -> bool:
    # Our own annotated results are left out, so that a second run sees what the first saw.
    if path.name.startswith(".") or path.stem.endswith(".peddet"):
        return False
    return (is_image(path) or path.suffix.lower() in VIDEO_SUFFIXES) and path.is_file()


def _natural_order(path: Path) -> list[str | int]:
    """Sorts frame 2 before frame 10."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", str(path)))]
