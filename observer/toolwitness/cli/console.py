"""Errors, notes and progress, all on stderr."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from toolwitness.errors import ToolwitnessError
from toolwitness.render.phrases import error_lines
from toolwitness.render.terminal import is_terminal, style_for, write_text
from toolwitness.settings import Progress, silently
from toolwitness.text.escape import visible


def show_error(error: ToolwitnessError) -> None:
    write_text("\n".join(error_lines(error, style_for(sys.stderr))) + "\n", sys.stderr)


def show_note(text: str) -> None:
    write_text(visible(text) + "\n", sys.stderr)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Gives `update(text, done, total)`, which any thread may call. The bar leaves no trace."""
    if not is_terminal(sys.stderr):
        yield silently
        return

    from rich.console import Console
    from rich.progress import BarColumn, SpinnerColumn, TextColumn, TimeElapsedColumn
    from rich.progress import Progress as Bar
    from rich.table import Column

    bar = Bar(
        SpinnerColumn(finished_text=""),
        BarColumn(bar_width=24),
        TimeElapsedColumn(),
        TextColumn(
            "{task.description}",
            markup=False,
            table_column=Column(no_wrap=True, overflow="ellipsis", ratio=1),
        ),
        console=Console(stderr=True),
        expand=True,
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task("starting", total=None)

    def update(text: str, done: int | None = None, total: int | None = None) -> None:
        if done is not None and total:
            # A full bar would stop rich's clock, though later stages may follow.
            bar.update(task, completed=min(done, total * 0.999), total=total)
        bar.update(task, description=visible(text))

    with bar:
        yield update
