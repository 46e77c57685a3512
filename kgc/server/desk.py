"""One thread answers for all clients, and takes together the rows that came while it was busy."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from itertools import islice
from typing import Any, NamedTuple

import kgc
from kgc.answers import UNKNOWN
from kgc.errors import EndpointError, WrongModelError
from kgc.progress import log

ROWS_AT_ONCE = 32
MOST_WAITING_REQUESTS = 512
SECONDS_BETWEEN_RECONNECTIONS = 3.0

type Row = tuple[str, str, str]


class Complete(NamedTuple):
    k: int
    trace: bool
    explain: bool
    type: tuple[str, ...] | None
    allowed: tuple[str, ...] | None

    def __call__(self, completer: kgc.Completer, rows: list[Row]) -> Sequence[Any]:
        return completer.complete_many(rows, **self._asdict())


class Score(NamedTuple):
    def __call__(self, completer: kgc.Completer, rows: list[Row]) -> Sequence[Any]:
        return completer.score(rows)


class BusyError(Exception):
    pass


class _Ticket(NamedTuple):
    task: Complete | Score
    rows: list[Row]
    results: asyncio.Future[list[Any]]


class Desk:
    """While the endpoint fails, the other stages answer alone, and it is tried again in the background."""

    def __init__(self, completer: kgc.Completer) -> None:
        self._whole, self._without_llm = completer, completer.without_llm()
        self._thread = ThreadPoolExecutor(1)
        self._waiting: list[_Ticket] = []
        self._work = asyncio.Event()
        self.degraded = False
        try:
            completer.connect()
        except WrongModelError:
            raise
        except EndpointError as error:
            self._degrade(error)
        graph = completer.model.split.graph
        first = graph.entities.ids[0], graph.relations.ids[0], UNKNOWN
        self._thread.submit(self._without_llm.complete_many, [first, first[::-1]]).result()  # loads the kernels

    @property
    def stages(self) -> list[str]:
        reranks = not self.degraded and self._whole.pipeline.reader
        return ["retrieval", "rerank", "refine"] if reranks else ["retrieval", "refine"]

    @asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(self._answer_forever()), asyncio.create_task(self._reconnect_forever())]
        yield
        for task in tasks:
            task.cancel()

    async def ask(self, task: Complete | Score, rows: list[Row]) -> list[Any]:
        """A long request queues a part at a time, so that short ones pass it."""
        if len(self._waiting) >= MOST_WAITING_REQUESTS:
            raise BusyError
        results = []
        for start in range(0, len(rows), ROWS_AT_ONCE):
            ticket = _Ticket(task, rows[start : start + ROWS_AT_ONCE], asyncio.get_running_loop().create_future())
            self._waiting.append(ticket)
            self._work.set()
            results += await asyncio.shield(ticket.results)
        return results

    async def _answer_forever(self) -> None:
        while await self._work.wait():
            tickets = self._next_tickets()
            rows = [row for ticket in tickets for row in ticket.rows]
            try:
                results = iter(await asyncio.wrap_future(self._thread.submit(self._answer, tickets[0].task, rows)))
            except Exception as error:  # it is raised in each request, and the desk goes on
                for ticket in tickets:
                    ticket.results.set_exception(error)
            else:
                for ticket in tickets:
                    ticket.results.set_result(list(islice(results, len(ticket.rows))))

    def _next_tickets(self) -> list[_Ticket]:
        """The oldest, and as many with its task as fit."""
        task, room, taken, left = self._waiting[0].task, ROWS_AT_ONCE, [], []
        for ticket in self._waiting:
            if ticket.task == task and len(ticket.rows) <= room:
                taken.append(ticket)
                room -= len(ticket.rows)
            else:
                left.append(ticket)
        self._waiting = left
        if not left:
            self._work.clear()
        return taken

    def _answer(self, task: Complete | Score, rows: list[Row]) -> Sequence[Any]:
        if not self.degraded:
            try:
                return task(self._whole, rows)
            except EndpointError as error:
                self._degrade(error)
        return task(self._without_llm, rows)

    def _degrade(self, error: EndpointError) -> None:
        self.degraded = True
        log.warning("Answering without the language model until it is back: %s.", error)

    async def _reconnect_forever(self) -> None:
        reported = ""
        while True:
            await asyncio.sleep(SECONDS_BETWEEN_RECONNECTIONS)
            if self.degraded:
                try:
                    await asyncio.to_thread(self._whole.connect)
                except EndpointError as error:
                    if reported != (reported := str(error)):
                        log.warning("Still without the language model: %s.", error)
                else:
                    self.degraded, reported = False, ""
                    log.warning("The language model is back.")
