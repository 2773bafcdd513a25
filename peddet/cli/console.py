"""What the commands print: messages, tables and summaries, also to a stream that is closed or full."""

import errno
import logging
import os
import shlex
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, TextIO

from tqdm import tqdm

from peddet.errors import PeddetWarning, complain, log, writing
from peddet.files.text import counted

if TYPE_CHECKING:
    from peddet.detection.model import Model
    from peddet.runs.planning import Finished
    from peddet.search.run_folder import RunFolder
    from peddet.streaming.events import Tally
    from peddet.tables.model import TableModel


class _Terminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "peddet: " if record.levelno > logging.INFO else ""
        with suppress(OSError):  # a job must be able to finish its files when its terminal is gone
            tqdm.write(prefix + record.getMessage(), file=sys.stderr)


def print_messages() -> None:
    """From now on, print all that peddet tells the user on standard error, and each warning once."""
    log.handlers = [_Terminal()]
    log.setLevel(logging.INFO)
    complain_once, one_at_a_time = cache(complain), threading.Lock()

    def show(message: Warning | str, *details: object, **more: object) -> None:
        with one_at_a_time:  # or two threads would both miss the cache
            complain_once(str(message))

    warnings.simplefilter("always", PeddetWarning)  # PYTHONWARNINGS must not hide a camera's fault
    warnings.showwarning = show


def table(rows: Sequence[Sequence[str]]) -> str:
    """Names on the left, figures aligned on the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows)


@contextmanager
def standard_streams() -> Iterator[None]:
    """Output that cannot be delivered becomes a PeddetError, unless its reader has merely left."""
    if sys.stdout is None:  # Python would drop what is printed without a word, so make it fail
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    if sys.stderr is None:
        sys.stderr = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EBADF, errno.EFBIG, errno.EIO):
            raise
        with writing("standard output"):  # the errors of files have all been named by now
            raise
    finally:
        _flush(sys.stderr)
        if (failure := _flush(sys.stdout)) and not isinstance(failure, BrokenPipeError):
            with writing("standard output"):
                raise failure


def _flush(stream: TextIO) -> OSError | None:
    try:
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or Python would try again as it exits
        return error
    return None


def about_run(folder: "RunFolder", finished: "Finished | None") -> str:
    if finished is None:
        return f"{folder.path} is already finished"
    written = [f"wrote {path}" for path in (folder.report, folder.front, folder.evaluations)]
    written.append(f"wrote {folder.model}: {about_model(finished.model)}")
    return "\n".join([f"The front has {counted(finished.members, 'member')}.", *written, *finished.remarks])


def about_interruption(folder: "RunFolder") -> str:
    message = "interrupted; run it again with --resume to go on"
    if folder.front.exists():
        message += f", or take the best so far with `peddet select {shlex.quote(str(folder.path))} -o early.npz`"
    return message


def about_model(model: "Model | TableModel") -> str:
    from peddet.tables.model import TableModel

    if isinstance(model, TableModel):
        return about_table_model(model)
    return about_tuned(model) if "tuning" in model.card else about_detector(model)


def about_detector(model: "Model") -> str:
    card = model.card
    vectors = counted(len(model.classifier.svm.vectors), "vector")
    miss_rate = f"log-average miss rate {card['log_average_miss_rate']['test']:.1f}% on test"
    if card.get("adapted_to", card["trained_on"])["synthetic"]:
        miss_rate += " (synthetic)"
    if "member" in card:
        return _with_terms(f"member {card['member']['id']}, {vectors}, {miss_rate}", model)
    changes = counted(sum(judgement["kept"] for judgement in card["changes"].values()), "change")
    return _with_terms(f"{card['adapted_from']} with {changes} and a new threshold, {miss_rate}", model)


def about_tuned(model: "Model") -> str:
    tuning = model.card["tuning"]
    miss_rate = f"log-average miss rate {tuning['log_average_miss_rate']:.1f}% on the frames used for tuning"
    if tuning["synthetic"]:
        miss_rate += " (synthetic)"
    return _with_terms(f"member {tuning['member']}, {tuning['ms']:.2f} ms a frame, {miss_rate}", model)


def _with_terms(summary: str, model: "Model") -> str:
    if model.pipeline.provenance.terms:
        summary += f"\nIts terms: {model.pipeline.provenance.terms_in_words}."
    return summary


def about_table_model(model: "TableModel") -> str:
    member = model.card["member"]
    sizes = f"{counted(len(model.decision.svm.vectors), 'vector')}, {counted(len(model.used_names), 'feature')}"
    (negative, positive), on_extern = model.classes, model.card["on_extern"]
    errors = [
        f"  false positives {on_extern['false_positives']}: {negative!r} called {positive!r}",
        f"  false negatives {on_extern['false_negatives']}: {positive!r} called {negative!r}",
    ]
    return "\n".join([f"member {member['id']}, {sizes}; on extern:", *errors])


def about_detecting(tally: "Tally") -> str:
    found = f"{counted(tally.boxes, 'box', 'boxes')} in {counted(tally.frames, 'frame')}"
    if tally.dropped is not None:
        found += f" ({tally.dropped:,} more dropped)"
    if tally.last_ids:
        found = f"{counted(sum(tally.last_ids.values()), 'person', 'people')} tracked, as {found}"
    speed = f"{tally.frames / tally.seconds:.0f} frames a second"
    speed += f" (detection takes {1000 * tally.detecting / tally.frames:.1f} ms a frame)"
    return "\n".join([f"{found}, at {speed}", *_about_events(tally), *(f"wrote {name}" for name in tally.written)])


def _about_events(tally: "Tally") -> Iterator[str]:
    events = tally.events
    if seconds := events.watched_seconds:
        length = f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:,.1f} min"
        hourly = 3600 * events.warnings / seconds
        yield f"{counted(events.warnings, 'warning')} in {length} of footage without faults, or {hourly:,.1f} an hour"
    for health, frames in events.fault_frames.items():
        if health == "silent":
            yield "fault: the source fell silent, which gives no all-clear"
            continue
        fault = "the clock failed" if health == "clock" else f"the picture was {health}"
        yield f"fault: {fault} in {frames:,} of {counted(tally.frames, 'frame')}, which give no all-clear"
