"""The language model behind a vLLM server."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any

import httpx
import numpy as np
import tenacity

from kgc.candidates import Floats
from kgc.errors import EndpointError, InputError, WrongModelError
from kgc.prompts import Branches

SEQUENCES_PER_REQUEST, REQUESTS_IN_FLIGHT = 40, 4
SECONDS_TO_CONNECT = 5.0
ATTEMPTS, FIRST_PAUSE = 4, 0.25


def _may_pass(error: BaseException) -> bool:
    """A reply that is late is not asked for again: that would only slow the server further."""
    if isinstance(error, httpx.HTTPStatusError):
        return error.response.status_code in (429, 500, 502, 503, 504)
    return isinstance(error, httpx.NetworkError | httpx.RemoteProtocolError)


class Endpoint:
    """Connecting checks that the server's model has the name that `kgc export` gave this reranker."""

    def __init__(self, url: str, model_name: str, timeout: float) -> None:
        address, self._key = _address(url), os.environ.get("KGC_LLM_API_KEY", "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError("KGC_LLM_API_KEY holds a character that cannot be sent in a header")
        self.model_name, self.url, self.timeout = model_name, str(address.copy_with(userinfo=b"")), timeout
        self._client = httpx.Client(
            base_url=self.url,
            auth=(address.username, address.password) if address.userinfo else None,
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=httpx.Timeout(timeout, connect=min(timeout, SECONDS_TO_CONNECT)),
        )
        with self._reporting_faults():
            served = [model["id"] for model in self._call("GET", "/v1/models")["data"]]
        if model_name not in served:
            raise WrongModelError(
                f"{self.url} serves {', '.join(served) or 'no model'}, and this model's reranker is {model_name}; "
                "start the server with the command that `kgc export` prints"
            )

    def log_odds(self, prompts: Sequence[Branches], tokens: list[int]) -> Floats:
        sequences = [prompt.prefix + continuation for prompt in prompts for continuation in prompt.continuations]
        options = {"max_tokens": 1, "logprobs": 1, "logprob_token_ids": tokens, "return_tokens_as_token_ids": True}
        keys = [f"token_id:{token}" for token in tokens]
        with self._reporting_faults():
            returned = [choice["logprobs"]["top_logprobs"][0] for choice in self._complete(sequences, options)]
            if not all(key in logprobs for logprobs in returned for key in keys):
                raise EndpointError(f"{self.url} ignored logprob_token_ids, which needs vLLM 0.26 or newer")
            odds = np.array([logprobs[keys[0]] - logprobs[keys[1]] for logprobs in returned])
        if not np.isfinite(odds).all():
            raise EndpointError(f"{self.url} returned a score that is not a number")
        return odds

    def write(self, prompts: Sequence[list[int]], allowed: list[int], stop: int, limit: int) -> list[list[int]]:
        options = {
            "max_tokens": limit,
            "allowed_token_ids": allowed,
            "stop_token_ids": [stop],
            "return_token_ids": True,
        }
        with self._reporting_faults():
            choices = self._complete(prompts, options)
            return [[token for token in choice["token_ids"] if token != stop] for choice in choices]

    def _complete(self, sequences: Sequence[list[int]], options: dict[str, Any]) -> list[dict[str, Any]]:
        """They are sent in sorted order, so that those with a common prefix meet in the server's cache."""
        order = sorted(range(len(sequences)), key=sequences.__getitem__)
        sent = [sequences[place] for place in order]
        requests = [sent[start : start + SEQUENCES_PER_REQUEST] for start in range(0, len(sent), SEQUENCES_PER_REQUEST)]
        with ThreadPoolExecutor(REQUESTS_IN_FLIGHT) as pool:  # a failure cancels the requests that wait
            choices = [choice for reply in pool.map(partial(self._choices, options), requests) for choice in reply]
        return [choices[place] for place in np.argsort(order)]

    def _choices(self, options: dict[str, Any], sequences: list[list[int]]) -> list[dict[str, Any]]:
        request = {"model": self.model_name, "prompt": sequences, "temperature": 0, **options}
        choices = {choice["index"]: choice for choice in self._call("POST", "/v1/completions", request)["choices"]}
        return [choices[index] for index in range(len(sequences))]

    def _call(self, method: str, path: str, body: Any = None) -> Any:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_may_pass),
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            wait=tenacity.wait_exponential(FIRST_PAUSE),
            reraise=True,
        )
        return retrying(lambda: self._client.request(method, path, json=body).raise_for_status()).json()

    @contextmanager
    def _reporting_faults(self) -> Iterator[None]:
        try:
            yield
        except httpx.HTTPStatusError as error:
            status, text = error.response.status_code, error.response.text
            text = text.replace(self._key, "[key]") if self._key else text
            remedy = "; put the server's key in KGC_LLM_API_KEY" if status == 401 else ""
            raise EndpointError(f"{self.url} answered {status}: {text[:200]}{remedy}") from error
        except httpx.ReadTimeout as error:
            raise EndpointError(
                f"the vLLM endpoint {self.url} gave no reply in {self.timeout:g} s; --llm-timeout sets that limit"
            ) from error
        except httpx.HTTPError as error:
            raise EndpointError(
                f"the vLLM endpoint {self.url} cannot be reached: {str(error).rstrip('.') or type(error).__name__}. "
                "Start it, or leave out --llm-url to run the model in process"
            ) from error
        except (ValueError, LookupError, TypeError) as error:
            raise EndpointError(f"{self.url} does not answer as a vLLM server does ({error!r})") from error


def _address(url: str) -> httpx.URL:
    """No message repeats `url`, since it may hold a password."""
    try:
        address = httpx.URL(url.rstrip("/").removesuffix("/v1"))
        if address.scheme in ("http", "https") and address.host:
            return address
    except httpx.InvalidURL:
        pass
    raise EndpointError("the vLLM endpoint's address is not a URL such as http://127.0.0.1:8001")
