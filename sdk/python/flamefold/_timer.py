"""A plain stopwatch."""

import time


class Timer:
    """Records nothing, and runs whether spans are on or not. Use it in `with`, or start and stop
    it."""

    def __init__(self) -> None:
        self._started: int | None = None
        self._stopped: int | None = None

    def start(self) -> "Timer":
        """Starts from zero."""
        self._stopped = None
        self._started = time.monotonic_ns()
        return self

    def stop(self) -> float:
        """Returns the seconds since the start."""
        if self._started is None:
            raise RuntimeError("this Timer was never started: call start() first")
        if self._stopped is None:
            self._stopped = time.monotonic_ns()
        return self.elapsed

    @property
    def elapsed(self) -> float:
        """Seconds: so far, while it runs."""
        if self._started is None:
            return 0.0
        return ((self._stopped or time.monotonic_ns()) - self._started) / 1e9

    @property
    def elapsed_ms(self) -> float:
        return self.elapsed * 1e3

    def __enter__(self) -> "Timer":
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()
