"""The language model behind a vLLM server."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import httpx
import numpy as np

from kgc.candidates import Floats
from kgc.errors import EndpointError
from kgc.prompts import Branches

PROMPTS_PER_REQUEST = 128
TIMEOUT = httpx.Timeout(300.0, connect=5.0)


class Endpoint:
    """Connecting checks that the server's model has the name that `kgc export` gave this reranker."""

    def __init__(self, url: str, model_name: str) -> None:
        key = os.environ.get("KGC_LLM_API_KEY")
        self.model_name = model_name
        with self._reporting_faults(url):
            address = httpx.URL(url.rstrip("/").removesuffix("/v1"))
        self.url = str(address.copy_with(userinfo=b""))
        self.client = httpx.Client(
            base_url=address, timeout=TIMEOUT, headers={"Authorization": f"Bearer {key}"} if key else {}
        )
        with self._reporting_faults(self.url):
            served = [model["id"] for model in self.client.get("/v1/models").raise_for_status().json()["data"]]
        if model_name not in served:
            raise EndpointError(
                f"{self.url} serves {', '.join(served) or 'no model'}, and this model's reranker is {model_name}; "
                "start the server with the command that `kgc export` prints"
            )

    def log_odds(self, prompts: Sequence[Branches], tokens: list[int]) -> Floats:
        # A query's sequences stand together, so that the server's prefix cache serves all but the first.
        sequences = [prompt.prefix + continuation for prompt in prompts for continuation in prompt.continuations]
        options = {"max_tokens": 1, "logprobs": 1, "logprob_token_ids": tokens, "return_tokens_as_token_ids": True}
        keys = [f"token_id:{token}" for token in tokens]
        with self._reporting_faults(self.url):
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
        with self._reporting_faults(self.url):
            choices = self._complete(prompts, options)
            return [[token for token in choice["token_ids"] if token != stop] for choice in choices]

    def _complete(self, prompts: Sequence[list[int]], options: dict[str, Any]) -> Iterator[dict[str, Any]]:
        for start in range(0, len(prompts), PROMPTS_PER_REQUEST):
            batch = prompts[start : start + PROMPTS_PER_REQUEST]
            request = {"model": self.model_name, "prompt": batch, "temperature": 0, **options}
            reply = self.client.post("/v1/completions", json=request).raise_for_status().json()
            choices = {choice["index"]: choice for choice in reply["choices"]}
            yield from (choices[index] for index in range(len(batch)))

    @staticmethod
    @contextmanager
    def _reporting_faults(url: str) -> Iterator[None]:
        try:
            yield
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            remedy = "; put the server's key in KGC_LLM_API_KEY" if status == 401 else ""
            raise EndpointError(f"{url} answered {status}: {error.response.text[:200]}{remedy}") from error
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise EndpointError(
                f"the vLLM endpoint {url} cannot be reached: {str(error) or type(error).__name__}. "
                "Start it, or leave out --llm-url to run the model in process"
            ) from error
        except (ValueError, LookupError, TypeError) as error:
            raise EndpointError(f"{url} does not answer as a vLLM server does ({error!r})") from error
