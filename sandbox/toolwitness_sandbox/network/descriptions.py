"""What API descriptions say of a cell's requests.

They are large and lie with the observer, so the tap holds a request back while it asks.
"""

import asyncio
import queue
from concurrent.futures import Future

from toolwitness_sandbox.network.recorder import Recorder
from toolwitness_sandbox.spec import Operation

_PATIENCE = 30.0
_MAX_QUESTIONS = 5000
_MAX_URL = 2000

Question = tuple[str, str]
"""A method, and a URL without its query."""


class Descriptions:
    def __init__(self) -> None:
        self.waiting = 0
        self._answers: dict[Question, Future[Operation | None]] = {}
        self._open: queue.SimpleQueue[Question | None] = queue.SimpleQueue()

    async def of(self, method: str, url: str, recorder: Recorder) -> Operation | None:
        question = (method.upper(), url.partition("?")[0])
        if question not in self._answers:
            if len(self._answers) >= _MAX_QUESTIONS or len(question[1]) > _MAX_URL:
                return None
            self._answers[question] = Future()
            self._open.put(question)
        self.waiting += 1
        try:
            answer = asyncio.shield(asyncio.wrap_future(self._answers[question]))
            return await asyncio.wait_for(answer, _PATIENCE)
        except TimeoutError:
            recorder.fault("an API description took too long to read")
            return None
        finally:
            self.waiting -= 1
            recorder.touch()

    def next_question(self, last: Question | None, answer: Operation | None) -> Question | None:
        """Take the answer to the last question, and wait for another. None once closed."""
        if last:
            self._answers[last].set_result(answer)
        return self._open.get()

    def close(self) -> None:
        self._open.put(None)
