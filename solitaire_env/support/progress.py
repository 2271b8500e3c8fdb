"""A progress bar, for a terminal or a notebook."""

import contextlib
import html
import sys
import time
from collections.abc import Callable, Iterator
from datetime import timedelta


@contextlib.contextmanager
def progress_bar(title: str, total: int, *, shown: bool) -> Iterator[Callable[[int, str], None]]:
    """Gives a function that takes the number done, and a note to show beside it."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    if not shown or not (console.is_terminal or console.is_jupyter):  # a log would get blank lines
        yield lambda done, note: None
        return

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TextColumn("{task.fields[note]}", markup=False),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=4,
        # Lines for the terminal go above the bar; those for a file or a pipe are left alone.
        redirect_stdout=sys.stdout.isatty(),
    )
    task = bar.add_task(title, total=total, note="")
    if not console.is_jupyter:
        with bar:
            yield lambda done, note: bar.update(task, completed=done, note=note)
        return

    # In a notebook, Rich draws 115 columns in fixed colours. HTML wraps, and follows the theme.
    from IPython.display import HTML, display

    output, due = display({}, raw=True, display_id=True), 0.0

    def show(done: int, note: str) -> None:
        nonlocal due
        bar.update(task, completed=done)
        if time.monotonic() >= due:
            due, left = time.monotonic() + 0.25, bar.tasks[0].time_remaining
            parts = [title, f"{done:,}/{total:,}", note, left and f"{timedelta(seconds=left)} left"]
            text = html.escape(" · ".join(map(str, filter(None, parts))))
            output.update(HTML(f"<progress value={done} max={total}></progress> {text}"))

    try:
        show(0, "")
        yield show
    finally:
        output.update({}, raw=True)
