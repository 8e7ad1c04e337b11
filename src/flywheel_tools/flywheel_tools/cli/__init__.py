"""The `flywheel` command. This package declares the options; the work is in `commands`.

Each command imports its work only when it runs, so that `--help` is quick.
"""

import atexit
import errno
import gc
import signal
import sys
import traceback

import typer

from flywheel_control.files.config import InputError
from flywheel_tools.cli import files, hardware, live, models, policy
from flywheel_tools.terminal.errors import RunError, take_deferred_failures
from flywheel_tools.terminal.streams import guard_streams

# These are the fault of a path that the user gave, unlike a disk that fills up or fails.
_BAD_PATH = {errno.ENAMETOOLONG, errno.ENOENT, errno.EISDIR, errno.ENOTDIR, errno.ELOOP, errno.EACCES, errno.EROFS}

app = typer.Typer(
    help="Keeps a vehicle's magnetically suspended flywheel centred.",
    epilog="Exit status: 0 done, 1 done but a limit was exceeded, 2 bad input, 3 the run failed, 130 interrupted.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

for panel, commands in {
    "Simulate and watch": (live.sim, live.monitor),
    "Run a bench": (hardware.rig, hardware.emulate, hardware.commission, hardware.bench),
    "Read a recording": (files.replay, files.health),
    "Train": (models.train, models.evaluate),
}.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.command("compile", rich_help_panel="Set up")(live.compile_now)
app.add_typer(policy.app, name="policy", rich_help_panel="Train")


def main() -> None:
    atexit.register(gc.freeze)  # or the last collection takes a quarter of a second
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    guard_streams()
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
