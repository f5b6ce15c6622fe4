"""Displays a run's progress: a progress bar on a terminal, and one line per finished stage."""

import sys

from rich import progress as rich_progress

from corpusvec.cli.terminal import create_console
from corpusvec.files.escaping import escape_control_characters
from corpusvec.pipeline.run import ProgressListener
from sparkutils.storage.manifests import StageOutput

_LOG_INTERVAL_SECONDS = 30  # Between progress lines when standard error is not a terminal.


class TerminalProgress(ProgressListener):
    """Writes progress to standard error. Use it as a context manager.

    Attributes:
        reused: The names of the stages whose stored output was reused.
    """

    def __init__(self) -> None:
        self._console = create_console(sys.stderr)
        self._bar = rich_progress.Progress(
            rich_progress.TextColumn("{task.description:<13}", markup=False),
            rich_progress.BarColumn(),
            rich_progress.TimeElapsedColumn(),
            rich_progress.TextColumn("{task.fields[note]}", markup=False),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            refresh_per_second=2,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("planning", total=1, note="")
        self._stage = ""
        self._next_log_seconds = 0.0
        self.reused: set[str] = set()

    def __enter__(self) -> "TerminalProgress":
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.live.stop()

    def on_stage_started(self, stage: str) -> None:
        self._bar.reset(self._task, description=stage, note="")
        self._stage = stage
        self._next_log_seconds = _LOG_INTERVAL_SECONDS

    def on_progress(self, fraction: float, message: str) -> None:
        message = escape_control_characters(message)
        self._bar.update(self._task, completed=min(fraction, 0.999), note=message)
        elapsed = self._bar.tasks[0].elapsed or 0
        if self._bar.disable and elapsed >= self._next_log_seconds:
            self._next_log_seconds = elapsed + _LOG_INTERVAL_SECONDS
            self._console.print(f"{self._stage:<13} {fraction:.0%}  {message}")

    def on_stage_finished(self, stage: str, output: StageOutput, *, reused: bool) -> None:
        if reused:
            self.reused.add(stage)
        self._console.print(f"{stage:<13} " + ("reused" if reused else f"done in {output.seconds:.1f} s"))
