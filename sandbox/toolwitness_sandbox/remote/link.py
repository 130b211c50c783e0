"""Requests to one worker, from any number of threads."""

import itertools
import queue
import threading
from contextlib import suppress
from typing import Any, Protocol

from toolwitness_sandbox.errors import (
    KernelLimit,
    ProgramNotFound,
    SandboxError,
    SandboxUnavailable,
)
from toolwitness_sandbox.wire import Channel, Stream

ANSWER_SECONDS = 300.0

_ERRORS = {kind.__name__: kind for kind in (SandboxUnavailable, KernelLimit, ProgramNotFound)}
_GREETING = 0

Answer = tuple[Any, ...] | None


class Worker(Stream, Protocol):
    """A running `python -m toolwitness_sandbox.worker`, by its stdin and stdout."""

    def stderr(self) -> str:
        """The end of what it has written there."""

    def close(self) -> None:
        """End it and its cells, and make a pending `recv` return. Safe to repeat."""


class Link:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._channel = Channel(worker)
        self._numbers = itertools.count(_GREETING + 1)
        self._waiting: dict[int, queue.SimpleQueue[Answer]] = {}
        self._greeting: Answer = None
        self._greeted = threading.Event()
        self._ended = self._closed = False
        threading.Thread(target=self._listen, name="worker", daemon=True).start()

    def wait_until_ready(self) -> None:
        self._greeted.wait(ANSWER_SECONDS)
        self._result(self._greeting)

    def call(self, name: str, *arguments: object, waits: float | None = 0.0) -> Any:
        """`waits` is how long the request itself may wait; None for as long as it likes."""
        self.wait_until_ready()
        number = next(self._numbers)
        answers = self._waiting[number] = queue.SimpleQueue()
        try:
            if self._ended:
                return self._result(None)
            with suppress(OSError):  # The listener then sees the stream end.
                self._channel.send(number, name, *arguments)
            patience = None if waits is None else min(waits + ANSWER_SECONDS, threading.TIMEOUT_MAX)
            return self._result(answers.get(timeout=patience))
        except queue.Empty:
            self.close()
            raise SandboxError(
                f"The sandbox's worker gave no answer for {ANSWER_SECONDS:g} s, and was ended.",
                "Free some memory and processor time, or use fewer `--jobs`.",
            ) from None
        finally:
            del self._waiting[number]

    def tell(self, name: str, *arguments: object) -> None:
        with suppress(OSError):
            self._channel.send(None, name, *arguments)

    def close(self) -> None:
        self._closed = True
        self._worker.close()

    def _result(self, answer: Answer) -> Any:
        if answer is None:
            if self._closed:
                raise SandboxError("The sandbox has been closed.")
            last_words = self._worker.stderr().strip().rpartition("\n")[2]
            raise SandboxError(
                f"The sandbox's worker ended unexpectedly. {last_words}".strip(),
                "Run `toolwitness doctor` to see what this machine lacks.",
            )
        outcome, *details = answer
        if outcome != "done":
            raise _ERRORS.get(outcome, SandboxError)(*details)
        return details[0]

    def _listen(self) -> None:
        try:
            self._greeting = self._channel.receive()[1:]
            self._greeted.set()
            while True:
                message = self._channel.receive()
                if answers := self._waiting.get(message[0]):
                    answers.put(message[1:])
        except EOFError:
            pass
        finally:
            self._ended = True
            self._greeted.set()
            for answers in self._waiting.copy().values():
                answers.put(None)
