"""The `peddet` command. Commands import what they need when they run, so that `--help` is quick."""

import atexit
import gc
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import peddet
from peddet.cli import detect, evaluate, labels, models, optimize
from peddet.cli.console import print_messages, standard_streams
from peddet.compute.signals import interrupt, on_request_to_stop
from peddet.errors import PeddetError, UsageError, complain

COMMANDS = (
    detect.detect,
    detect.review,
    detect.calibrate,
    evaluate.evaluate,
    optimize.optimize,
    optimize.tune,
    optimize.select,
    labels.label,
    models.export,
    detect.ros,
    models.benchmark,
    models.info,
    labels.sample,
    models.predict,
)


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """An option that takes one value is refused when it is given twice, where the last would silently win."""
        if self.name == "ros":
            args = detect.with_ros_arguments_last(args)
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                raise UsageError(option.opts[0], f"is given {times} times, but takes one value", "give it once")
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        if self.name != "optimize":
            return super().format_options(ctx, formatter)
        records = {one.name: one.get_help_record(ctx) for one in self.get_params(ctx)}
        for title, names in {"Arguments": ("data",), **optimize.OPTIMIZE_GROUPS, "Help": ("help",)}.items():
            with formatter.section(title):
                formatter.write_dl([records[name] for name in names])


app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in COMMANDS:
    app.command(cls=_Command)(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"peddet {peddet.__version__}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Find pedestrians in thermal infrared video."""


def main(arguments: list[str] | None = None) -> None:
    atexit.register(gc.freeze)  # or Python spends a sixth of a short run on collecting numba's objects at exit
    try:
        with warnings.catch_warnings(), on_request_to_stop(interrupt), standard_streams(), _refusals_as_errors():
            print_messages()
            app(arguments, prog_name="peddet")
    except PeddetError as error:
        complain(error)
        sys.exit(2 if isinstance(error, UsageError) else 1)


@contextmanager
def _refusals_as_errors() -> Iterator[None]:
    """Even asking whether a path exists fails if a folder on the way to it cannot be entered."""
    try:
        yield
    except OSError as error:
        if error.filename is None:
            raise
        remedy = "check the path, and your rights to its folders"
        raise PeddetError(error.filename, f"cannot be reached ({error.strerror})", remedy) from None
