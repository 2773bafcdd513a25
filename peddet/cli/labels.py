"""The commands that write labelled frames: `label` and `sample`."""

from pathlib import Path
from typing import Annotated

import typer

from peddet.cli import options
from peddet.errors import say
from peddet.files.text import counted


def label(
    sources: Annotated[
        list[str], typer.Argument(metavar="SOURCE...", help="Videos, images, bags, folders, globs or reviews.")
    ],
    folder: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="A new set, or one to add to.")],
    doubtful: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Take the N frames of which the model is least sure.")
    ] = None,
    every: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Take every Nth frame (default 30 of video, and all stills).")
    ] = None,
    model: options.Model = "accurate",
    confidence: options.Confidence = None,
    min_height: options.MinHeight = None,
    palette: options.Palette = None,
    crop: options.Crop = None,
    exclude: options.Exclude = None,
    threads: options.FrameThreads = None,
    topic: options.Topic = None,
) -> None:
    """Write frames and a model's draft labels, to correct and train on."""
    from peddet.runs import label as job
    from peddet.streaming.events import Tally

    detector = options.detector(
        model, confidence=confidence, min_height=min_height, palette=palette, crop=crop, exclude=exclude
    )
    tally = Tally()
    drafts = job.label(detector, sources, folder, tally, every=every, doubtful=doubtful, topic=topic, threads=threads)
    if drafts.frames:
        labels = drafts.labels
        counts = f"{counted(len(labels.frames), 'frame')} with {counted(labels.people, 'box', 'boxes')}"
        say(f"{counts}; {counted(drafts.alike, 'near-identical frame')} skipped\nwrote {labels.path}")
        say("The boxes are model-labelled drafts. Correct them before you train or score on them.")
    if drafts.known:
        say(f"{counted(drafts.known, 'frame')} skipped, which {folder} has already")
    if drafts.frames and drafts.earlier:
        say(f"Name the folder {folder} in other commands, and they read its batches as one set.")
    raise typer.Exit(tally.status)


def sample(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write.")]) -> None:
    """Write a synthetic clip and a small labelled set to try things on."""
    from peddet.training.synthetic.scenes import CLIP_NAME, write_sample

    write_sample(folder)
    say(f"wrote {folder / CLIP_NAME} and labelled frames in {folder / 'labelled'}")
    say("The scenes are synthetic: they show that peddet runs, not how accurate it is.")
