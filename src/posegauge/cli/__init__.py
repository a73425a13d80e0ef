"""The command line. Each command's module reads, calls, writes and prints, and imports what it needs late."""

import argparse
import gc
import logging
import os
import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from posegauge.cli import startup
from posegauge.cli.flags import as_flag
from posegauge.cli.terminal import outlive_closed_pipes, printable, showing_progress
from posegauge.errors import InputError, system_refusal
from posegauge.parameters import spelt
from posegauge.version import __version__
from posegauge.workflows.guards import Argument, guarding

_COMMANDS = (
    "demo",
    "evaluate",
    "part",
    "calibrate",
    "plan",
    "label",
    "compare",
    "monitor",
    "score",
    "check",
    "view",
    "fetch",
    "convert",
    "fuse",
    "polar",
    "simulate",
    "refine",
    "estimate",
    "train",
    "study",
)
# Starting and ending are much of these commands' time, and they run no code of the user's.
_BRIEF = {"evaluate", "part", "calibrate", "plan", "label", "compare", "monitor", "score"}
_BAD_INPUT, _OWN_FAULT, _INTERRUPTED = 2, 70, 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError("command line", message, f"See `{self.prog} --help`")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    parser = _Parser(prog="posegauge", description="Measure 6DoF pose error without labels.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"posegauge {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    words = sys.argv[1:] if arguments is None else arguments
    for name in words[:1] if words and words[0] in _COMMANDS else _COMMANDS:
        module = import_module(f"posegauge.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        module.add_arguments(command)
        command.set_defaults(command=module.run, default_of=command.get_default, usage=command.format_usage)
    try:
        parsed = parser.parse_args(words)
        given = [Argument(name, value, parsed.default_of(name)) for name, value in vars(parsed).items()]
        with spelt(partial(as_flag, parsed.usage())), guarding(given), showing_progress():
            return int(parsed.command(parsed))
    except InputError as error:
        refusal = error
    except OSError as error:
        refusal = system_refusal(error, "this run")
    except MemoryError:
        refusal = InputError("this run", "the memory ran out", "Give it smaller inputs, or more memory")
    print(f"posegauge: {printable(str(refusal))}", file=sys.stderr)
    return _BAD_INPUT


def run() -> NoReturn:
    """The entry point, with settings that suit a short-lived process."""
    startup.tune_process()
    exit_quickly = startup.prepare_quick_exit()
    outlive_closed_pipes()
    _do_without_home()
    try:
        status = main()
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except Exception as error:
        # Python's own status for a crash is 1, which scripts would take for a verdict.
        sys.excepthook(type(error), error, error.__traceback__)
        status = _OWN_FAULT
    if _is_brief():
        exit_quickly(status)
    gc.freeze()
    sys.exit(status)


def _is_brief() -> bool:
    return not _BRIEF.isdisjoint(sys.argv[1:2])


def _do_without_home() -> None:
    """Containers and services often have a read-only home, or none. Only caches would be kept there."""
    logging.getLogger("matplotlib").setLevel(logging.ERROR)
    try:
        Path.home()
    except RuntimeError:
        # A place that cannot be written, which every cache takes in its stride.
        os.environ.setdefault("XDG_CACHE_HOME", os.devnull)
