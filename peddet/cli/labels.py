"""The commands that write labelled frames: `label` and `sample`."""

from pathlib import Path
from typing import Annotated

import typer

from peddet.cli import options
from peddet.cli.console import say
from peddet.files.text import counted


def label(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE...", help="Videos, images, bags, folders or globs.")],
    folder: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="A new folder to write.")],
    every: Annotated[int, typer.Option(metavar="N", min=1, help="Take every Nth frame.")] = 30,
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
    from peddet.streaming.tally import Tally

    detector = options.detector(
        model, confidence=confidence, min_height=min_height, palette=palette, crop=crop, exclude=exclude
    )
    tally = Tally()
    drafts = job.label(detector, sources, folder, every, tally, topic, threads)
    if drafts.frames:
        labels = drafts.labels
        counts = f"{counted(len(labels.frames), 'frame')} with {counted(labels.people, 'box', 'boxes')}"
        say(f"{counts}; {counted(drafts.alike, 'near-identical frame')} skipped\nwrote {labels.path}")
        say("The boxes are model-labelled drafts. Correct them before you train or score on them.")
    raise typer.Exit(tally.status)


def sample(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write.")]) -> None:
    """Write a synthetic clip and a small labelled set to try things on."""
    from peddet.training.synthetic.scenes import CLIP_NAME, write_sample

    write_sample(folder)
    say(f"wrote {folder / CLIP_NAME} and labelled frames in {folder / 'labelled'}")
    say("The scenes are synthetic: they show that peddet runs, not how accurate it is.")
