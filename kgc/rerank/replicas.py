"""Several vLLM servers of one model, asked as one."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any

import numpy as np

from kgc.candidates import Floats
from kgc.errors import EndpointError
from kgc.progress import log
from kgc.prompts import Branches
from kgc.rerank.endpoint import Endpoint

SECONDS_OF_REST = 30.0


class Replicas:
    """Each gets whole queries, for its prefix cache. The others take over from one that fails, while it rests."""

    def __init__(self, endpoints: Sequence[Endpoint]) -> None:
        self._endpoints, self._rests_until = deque(endpoints), dict.fromkeys(endpoints, 0.0)

    def log_odds(self, prompts: Sequence[Branches], tokens: list[int]) -> Floats:
        return np.array(self._spread(prompts, lambda endpoint, own: endpoint.log_odds(own, tokens)))

    def write(self, prompts: Sequence[list[int]], allowed: list[int], stop: int, limit: int) -> list[list[int]]:
        return self._spread(prompts, lambda endpoint, own: endpoint.write(own, allowed, stop, limit))

    def _spread(self, prompts: Sequence[Any], ask: Callable[[Endpoint, Sequence[Any]], Any]) -> list[Any]:
        self._endpoints.rotate()  # so that single queries take turns
        ready = [each for each in self._endpoints if self._rests_until[each] <= time.monotonic()]
        ready = ready or list(self._endpoints)
        count = min(len(ready), len(prompts))

        def share(number: int) -> Any:
            own = prompts[number * len(prompts) // count : (number + 1) * len(prompts) // count]
            *firsts, last = ready[number:] + ready[:number]
            for endpoint in firsts:
                try:
                    return ask(endpoint, own)
                except EndpointError as error:
                    self._rests_until[endpoint] = time.monotonic() + SECONDS_OF_REST
                    log.warning("Another replica takes over: %s", error)
            return ask(last, own)

        with ThreadPoolExecutor(len(ready)) as pool:
            return list(chain.from_iterable(pool.map(share, range(count))))
