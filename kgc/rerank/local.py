"""The language model in this process."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from kgc.candidates import Floats
from kgc.prompts import Branches

TOKENS_PER_BATCH = {"cpu": 1536, "cuda": 16384}
PROMPTS_PER_GENERATION = 32


class LocalModel:
    """Wraps a transformers causal language model, with or without a PEFT adapter inside it."""

    def __init__(self, network: Any) -> None:
        self.network = network
        self.device = network.device

    @torch.inference_mode()
    def log_odds(self, prompts: Sequence[Branches], tokens: list[int]) -> Floats:
        odds: dict[int, Tensor] = {}
        lengths = [prompt.length for prompt in prompts]
        for rows in _batches_of_like_length(lengths, TOKENS_PER_BATCH[self.device.type]):
            odds.update(zip(rows, self.branch_odds([prompts[row] for row in rows], tokens), strict=True))
        return torch.cat([odds[row] for row in range(len(prompts))]).cpu().numpy()

    def branch_odds(self, prompts: Sequence[Branches], tokens: list[int]) -> tuple[Tensor, ...]:
        """Each prompt is one sequence, in which a continuation sees only the prefix and itself."""
        ids, positions, branches = self._padded([_packed(prompt) for prompt in prompts], -1).unbind(-1)
        visible = (branches[:, None, :] == branches[:, :, None]) | (branches[:, None, :] == 0)
        states = self._states(
            ids.clamp(min=0), position_ids=positions.clamp(min=0), attention_mask=visible.tril()[:, None]
        )
        ends = (branches > 0) & (branches != F.pad(branches[:, 1:], (0, 1), value=-1))
        logits = self._logits(states[ends], tokens)
        return (logits[:, 0] - logits[:, 1]).split([len(prompt.continuations) for prompt in prompts])

    def reply_logits(self, prompts: Sequence[list[int]], replies: Sequence[list[int]], tokens: list[int]) -> Tensor:
        """The logits of `tokens` before each token of each reply, [all reply tokens, tokens]."""
        pairs = list(zip(prompts, replies, strict=True))
        states = self._states(self._padded([prompt + reply[:-1] for prompt, reply in pairs], 0))
        spans = [states[row, len(prompt) - 1 :][: len(reply)] for row, (prompt, reply) in enumerate(pairs)]
        return self._logits(torch.cat(spans), tokens)

    @torch.inference_mode()
    def write(self, prompts: Sequence[list[int]], allowed: list[int], stop: int, limit: int) -> list[list[int]]:
        replies: dict[int, list[int]] = {}
        lengths = list(map(len, prompts))
        bias = torch.full((self.network.config.vocab_size,), -torch.inf, device=self.device)
        bias[allowed] = 0
        for rows in _batches_of_like_length(lengths, PROMPTS_PER_GENERATION * max(lengths)):
            ids = self._padded([prompts[row] for row in rows], -1, "left")
            written = self.network.generate(
                input_ids=ids.clamp(min=0),
                attention_mask=(ids >= 0).long(),
                logits_processor=[lambda _, logits: logits + bias],
                max_new_tokens=limit,
                do_sample=False,
                eos_token_id=stop,
                pad_token_id=stop,
            )
            for row, reply in zip(rows, written[:, ids.shape[1] :].tolist(), strict=True):
                replies[row] = [token for token in reply if token != stop]
        return [replies[row] for row in range(len(prompts))]

    def _states(self, ids: Tensor, **layout: Tensor) -> Tensor:
        embeddings = _rows(self.network.get_input_embeddings(), ids)
        return self.network.get_decoder()(inputs_embeds=embeddings, use_cache=False, **layout).last_hidden_state

    def _logits(self, states: Tensor, tokens: list[int]) -> Tensor:
        """Of these tokens alone, and in float32, since bfloat16 logits tie."""
        rows = _rows(self.network.get_output_embeddings(), torch.tensor(tokens, device=self.device))
        return F.linear(states.float(), rows.float())

    def _padded(self, sequences: Sequence[Sequence[Any]], padding: int, side: str = "right") -> Tensor:
        return pad_sequence([torch.tensor(sequence) for sequence in sequences], True, padding, side).to(self.device)


def _rows(table: Any, ids: Tensor) -> Tensor:
    """Rows of an embedding table. While its new tokens are trained, PEFT's own lookup copies the whole table."""
    if not hasattr(table, "token_adapter"):
        return F.embedding(ids, table.weight)
    adapter = table.token_adapter
    [learned], [[first, *_]] = adapter.trainable_tokens_delta.values(), adapter.token_indices.values()
    frozen, offsets = F.embedding(ids, adapter.base_layer.weight), (ids - first).clamp(0, len(learned) - 1)
    return torch.where((offsets == ids - first)[..., None], F.embedding(offsets, learned).to(frozen), frozen)


def _packed(prompt: Branches) -> list[tuple[int, int, int]]:
    """(token, position, branch) for the prefix, which is branch 0, and then for each continuation."""
    packed = [(token, position, 0) for position, token in enumerate(prompt.prefix)]
    for branch, continuation in enumerate(prompt.continuations, 1):
        packed += [(token, position, branch) for position, token in enumerate(continuation, len(prompt.prefix))]
    return packed


def _batches_of_like_length(lengths: list[int], most_tokens: int) -> Iterator[list[int]]:
    rows = np.argsort(lengths, kind="stable")[::-1].tolist()
    while rows:
        size = max(most_tokens // lengths[rows[0]], 1)
        yield rows[:size]
        rows = rows[size:]
