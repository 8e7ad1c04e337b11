"""The `flywheel` command. This package declares the options; the work is in `commands`.

Each command imports its work only when it runs, so that `--help` is quick.
"""

import atexit
import gc
import io
import signal
import sys
import traceback

import typer

from flywheel_control.config import InputError
from flywheel_tools.cli import files, hardware, live, models, policy
from flywheel_tools.errors import RunError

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
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal without µ must not cost the user a result
    try:
        app()
    except (InputError, RunError) as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 3)
    except Exception:  # Python's own status, 1, would read as "done"
        traceback.print_exc()
        sys.exit(3)
