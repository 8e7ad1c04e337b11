"""The `flywheel` command: its list of commands, and the exit status of whatever ends one."""

import atexit
import errno
import gc
import importlib
import signal
import sys
import traceback
from typing import Any

import typer
from typer.core import TyperGroup

from flywheel_bringup.notices import show_slow_work
from flywheel_control.files.config import InputError
from flywheel_tools.terminal.errors import RunError, take_deferred_failures
from flywheel_tools.terminal.streams import guard_streams

# These are the fault of a path that the user gave, unlike a disk that fills up or fails.
_BAD_PATH = {errno.ENAMETOOLONG, errno.ENOENT, errno.EISDIR, errno.ENOTDIR, errno.ELOOP, errno.EACCES, errno.EROFS}

# By the panel of `flywheel --help` that lists them. Each is a module of `commands`.
_COMMANDS = {
    "Design": {
        "analyze": "Report on a rig's design: sensitivity, margins, critical speeds and the loads that it holds."
    },
    "Simulate and watch": {
        "sim": "Run the live graph against the simulator, and write a report.",
        "monitor": "Open the live panel, which is also an rqt plugin.",
    },
    "Run a bench": {
        "rig": "Start a rig file, or check one: what it allows, and what is left to do.",
        "firmware": "Write the C sources that hold the rotor on the bench's microcontroller when the loop does not.",
        "emulate": "Play the hardware: the far end of the bench link, and a serial IMU.",
        "commission": "Check a landed rig's wiring, measure a levitated one or confirm its sensors, and write a new "
        "rig file.",
        "bench": "Run the live graph against hardware. Ctrl-C spins the rotor down and lands it.",
    },
    "Read a recording": {
        "replay": "Run a recorded drive through the system, with a simulated rotor, and write a report.",
        "health": "Estimate a motor's temperatures, a battery's charge or a mount's fatigue from a log.",
    },
    "Train": {
        "train": "Make the mode classifier and the gain scheduler for a rig, or a health estimator's model.",
        "evaluate": "Compare the system with tuned baselines and check it against its targets, offline.",
        "policy": "Learned robust control: networks that imitate optimal control.",
    },
    "Set up": {"compile": "Compile the loop and the simulator now, rather than on their first use."},
}


class _LazyGroup(TyperGroup):
    """Lists placeholders, and imports only the command that is asked for, so that `flywheel --help` is quick."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, placeholder, rest = super().resolve_command(ctx, args)
        module = importlib.import_module(f"flywheel_tools.commands.{name}")
        if (declared := getattr(module, "app", None)) is None:  # only a command with subcommands has its own
            declared = typer.Typer(add_completion=False)
            declared.command(name)(module.run)
        command = typer.main.get_command(declared)
        command.help = placeholder.help if placeholder else None
        return name, command, rest

    def invoke(self, ctx: Any) -> None:
        raise typer.Exit(super().invoke(ctx))


app = typer.Typer(
    cls=_LazyGroup,
    help="Keeps a vehicle's magnetically suspended flywheel centred.",
    epilog="Exit status: 0 done, 1 done but a limit was exceeded, 2 bad input, 3 the run failed, 130 interrupted.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

for _panel, _summaries in _COMMANDS.items():
    for _name, _summary in _summaries.items():
        app.command(_name, help=_summary, rich_help_panel=_panel)(lambda: None)


def main() -> None:
    gc.set_threshold(50_000)  # at the usual 700, collections take an eighth of the time for imports and compiling
    atexit.register(gc.freeze)  # or the last collection takes a quarter of a second
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    guard_streams()
    show_slow_work()
    status = _run()
    if sys.stdout:
        sys.stdout.flush()
    for failure in take_deferred_failures():
        print(failure, file=sys.stderr)
        status = status if status in (2, 130) else 3
    sys.exit(status)


def _run() -> int | str | None:
    """The exit status."""
    try:
        app()
    except SystemExit as end:
        return end.code
    except (InputError, RunError) as error:
        print(error, file=sys.stderr)
        return 2 if isinstance(error, InputError) else 3
    except MemoryError:
        print("out of memory", file=sys.stderr)
        return 3
    except Exception as error:  # Python's own status, 1, would read as "done"
        cause = error.__context__ if isinstance(error, RuntimeError) else error  # pathlib's, for a loop of links
        if not isinstance(cause, OSError):
            traceback.print_exc()
            return 3
        print(f"{cause.filename or 'flywheel'}: {cause.strerror or cause}", file=sys.stderr)
        return 2 if cause.filename and cause.errno in _BAD_PATH else 3
    return 0
