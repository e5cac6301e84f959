"""The bar that long work shows."""

from collections.abc import Iterator
from contextlib import contextmanager

from fdlsim.simulation.feeds import Progress


@contextmanager
def progress_bar(total: int | None, wanted: bool, unit: str = " executions") -> Iterator[Progress]:
    """Give a function that advances a bar. The bar shows only on long work, and leaves nothing behind."""
    if not wanted:
        yield lambda count: None
        return

    from tqdm import tqdm

    with tqdm(total=total, unit=unit, unit_scale=True, delay=2, leave=False) as bar:
        yield bar.update
