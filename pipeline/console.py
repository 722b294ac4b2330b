"""Messages and progress bars. They go to standard error, which leaves standard output to data."""

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(message)


def duration(minutes: float) -> str:
    for unit, size in (("days", 24 * 60), ("hours", 60)):
        if minutes >= 3 * size:
            return f"{minutes / size:,.0f} {unit}"
    return f"{max(minutes, 1):.0f} min"


def progress_bar() -> Progress:
    """A bar with the time spent and the time left, drawn only on a terminal."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        speed_estimate_period=600,
    )
