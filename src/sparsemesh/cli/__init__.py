"""The command line. Commands import what they need only when they run."""

import atexit
import gc
import os
import signal
import sys
from importlib import import_module
from typing import NoReturn

import click

from sparsemesh import __version__
from sparsemesh.errors import InputError, RunError

# Each is the `command` of the module of that name in this package.
COMMANDS = (
    "run",
    "generate",
    "resume",
    "predict",
    "report",
    "compare",
    "study",
    "deploy",
    "coordinator",
    "node",
    "keys",
)


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"sparsemesh.cli.{cmd_name}").command if cmd_name in COMMANDS else None


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="sparsemesh %(version)s")
def sparsemesh() -> None:
    """Recover a sparse signal from 1-bit measurements over a peer-to-peer network.

    Start with `sparsemesh run`.
    """


def main() -> NoReturn:
    # Runs use one BLAS thread, so avoid starting a thread pool when numpy is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, signal.default_int_handler)
    gc.set_threshold(50_000)  # imports create many objects and little garbage
    atexit.register(gc.freeze)  # the final garbage collection would only delay the exit
    try:
        sys.exit(sparsemesh(prog_name="sparsemesh", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        sys.exit(0)
    except click.ClickException as error:
        _exit_with_error(error.format_message(), 2)
    except InputError as error:
        _exit_with_error(str(error), 2)
    except (RunError, OSError) as error:
        _exit_with_error(str(error), 1)
    except MemoryError:
        _exit_with_error("out of memory", 1)
    except click.Abort:
        _exit_with_error("interrupted", 130)


def _exit_with_error(message: str, status: int) -> NoReturn:
    click.echo(f"sparsemesh: {' '.join(message.split())}", err=True)
    sys.exit(status)
