"""Terminal output of a run: a progress line if stderr is a terminal, then the summary."""

import shutil
import sys
import time
from collections.abc import Callable

import click

from sparsemesh.results.files import format_result_json
from sparsemesh.results.result import Result
from sparsemesh.results.summary import format_bytes, format_summary
from sparsemesh.runtime.interface import Progress, RunCallbacks

_CLEAR_LINE = "\r\x1b[K"
_REFRESH_SECONDS = 0.1


def show_run(
    run_job: Callable[[RunCallbacks], Result], as_json: bool, resumable: bool = True
) -> int:
    """Call `run_job`, print its result, and return the exit status."""
    is_terminal = sys.stderr.isatty()
    clear, next_refresh = _CLEAR_LINE * is_terminal, 0.0

    def show_progress(get_progress: Callable[[], Progress]) -> None:
        nonlocal next_refresh
        if is_terminal and time.monotonic() > next_refresh:
            next_refresh = time.monotonic() + _REFRESH_SECONDS
            line = _format_progress(get_progress())[: shutil.get_terminal_size().columns - 1]
            click.echo(clear + line, nl=False, err=True)

    def show_notice(text: str) -> None:
        click.echo(f"{clear}sparsemesh: {text}", err=True)

    try:
        result = run_job(RunCallbacks(on_progress=show_progress, on_notice=show_notice))
    finally:
        click.echo(clear, nl=False, err=True)
    click.echo(format_result_json(result).rstrip() if as_json else format_summary(result))
    if result.failure:
        show_notice(result.failure)
    if result.status == "interrupted" and resumable:
        show_notice(f"continue with: sparsemesh resume {result.output_directory}")
    return result.exit_code


def _format_progress(progress: Progress) -> str:
    items = [
        f"{progress.phase:<8} round {progress.round:,}",
        f"sent {format_bytes(progress.bytes)}",
    ]
    items += [f"residual {progress.residual:.1e}"] if progress.residual else []
    return "   ".join(items + ([f"lost nodes {progress.lost}"] if progress.lost else []))
