"""How the state sensor's costs grow with the number of files. Prints medians, in milliseconds.

python -m benchmarks.state_sensor
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from toolwitness_sandbox.state.sensor import Area, Shared, StateSensor

ROUNDS = 15


def median_ms(action: Callable[[], object], before: Callable[[int], object] = id) -> str:
    """Processor time, which a busy machine disturbs less than the clock."""
    times = []
    for number in range(ROUNDS):
        before(number)
        start = time.thread_time()
        action()
        times.append(time.thread_time() - start)
    return f"{1000 * statistics.median(times):.2f}"


def measure(root: Path, files: int) -> list[str]:
    paths = [root / f"folder{number // 20}" / f"file{number}.txt" for number in range(files)]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"A line that is found only in {path.stem}\n" * 20)
    shared = Shared()

    def start() -> StateSensor:
        return StateSensor(str(root), [Area("/")], time.monotonic, shared)

    sensor = start()
    figures = [
        median_ms(lambda: start().close()),
        median_ms(sensor.drain),
        median_ms(sensor.drain, lambda n: paths[0].write_text(f"{paths[0].read_text()}{n}\n")),
        median_ms(sensor.drain, lambda n: paths[n + 1].unlink()),
        median_ms(lambda: sensor.drain(final=True)),
    ]
    sensor.close()
    return figures


if __name__ == "__main__":
    print("| Files | Start | Nothing changed | A line added | A file destroyed | Last scan |")
    print("|---:|---:|---:|---:|---:|---:|")
    for count in (200, 1_000, 10_000):
        with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
            print(f"| {count:,} | {' | '.join(measure(Path(folder), count))} |")
