"""The optimiser and the learning-rate schedule of every stage."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

WARM_UP_STEPS = 20


class Optimizer:
    """AdamW with clipping, a short warm-up, and linear decay over the share of training that is done."""

    def __init__(self, parameters: Iterable[nn.Parameter], rate: float, weight_decay: float = 0.01) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.adam = torch.optim.AdamW(self.parameters, rate, (0.9, 0.99), weight_decay=weight_decay, fused=True)
        self.rate = rate
        self.steps = 0

    def step(self, done: float) -> None:
        self.steps += 1
        self.adam.param_groups[0]["lr"] = self.rate * min(self.steps / WARM_UP_STEPS, 1.0) * (1.0 - done)
        nn.utils.clip_grad_norm_(self.parameters, 2.0, foreach=True)
        self.adam.step()
        self.adam.zero_grad()

    def state(self) -> dict[str, Tensor]:
        """All that a resumed run needs, the parameters included."""
        state = {"steps": torch.tensor(self.steps)}
        for place, parameter in enumerate(self.parameters):
            own = {"value": parameter, **self.adam.state[parameter]}
            state |= {f"{place}.{name}": tensor.detach().cpu() for name, tensor in own.items()}
        return state

    def restore(self, state: dict[str, Tensor]) -> None:
        self.steps = int(state.pop("steps"))
        for key, tensor in state.items():
            place, name = key.split(".")
            parameter = self.parameters[int(place)]
            if name == "value":
                parameter.data.copy_(tensor)
            else:
                self.adam.state[parameter][name] = tensor.to(parameter.device, copy=True)

    def minimize(self, loss: Tensor, done: float) -> None:
        loss.backward()
        self.step(done)
