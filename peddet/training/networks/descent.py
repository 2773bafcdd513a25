"""The training loop of both networks: Muon, a schedule, averaged weights and checkpoints."""

import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import nn
from tqdm import tqdm

from peddet.errors import say
from peddet.files import modelfile

WARM_UP = 200  # steps
DECAY_SHARE = 0.75  # of the steps, over which the learning rate falls to zero
MOMENTUM, WEIGHT_DECAY = 0.95, 0.06
AVERAGE_EVERY, AVERAGE_SHARE = 10, 0.02  # steps between updates of the average, and its share of steps that it spans
CHECKPOINT_SECONDS = 120

Weights = dict[str, np.ndarray]
BatchLoss = Callable[[np.random.Generator], torch.Tensor]
Net = TypeVar("Net", bound=nn.Module)


def reduced_precision() -> torch.autocast:
    """bfloat16 where the processor has it, and float32 elsewhere."""
    return torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported())


def outputs_of(net: nn.Module, batch: torch.Tensor) -> torch.Tensor:
    """In float32, from the layout and precision that train fastest."""
    with reduced_precision():
        outputs = net(batch.contiguous(memory_format=torch.channels_last))
    return outputs.float().contiguous()


def weights_of(net: nn.Module) -> Weights:
    return {name: value.numpy().copy() for name, value in net.state_dict().items() if value.is_floating_point()}


def load_weights(net: nn.Module, weights: Weights) -> None:
    net.load_state_dict(net.state_dict() | {name: torch.tensor(value) for name, value in weights.items()})


class Muon:
    """Momentum whose matrix is made nearly orthogonal before each step (Jordan et al., 2024).

    PyTorch's own takes no convolution kernels, and always computes in bfloat16, which is slow on most processors.
    """

    def __init__(self, kernels: Iterable[nn.Parameter]) -> None:
        self.kernels = list(kernels)
        self.momenta = [torch.zeros_like(kernel) for kernel in self.kernels]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for kernel, momentum in zip(self.kernels, self.momenta, strict=True):
            assert kernel.grad is not None
            momentum.lerp_(kernel.grad, 1 - MOMENTUM)
            matrix = kernel.grad.lerp(momentum, MOMENTUM).flatten(1)
            size = 0.2 * max(matrix.shape) ** 0.5  # that of AdamW's steps, so that both take one rate
            kernel.mul_(1 - rate * WEIGHT_DECAY).add_(_orthogonalised(matrix).view(kernel.shape), alpha=-rate * size)


def _orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """Newton-Schulz iterations that bring every singular value near to one."""
    with reduced_precision():
        matrix = matrix / (matrix.norm() + 1e-12)
        for _ in range(4):
            gram = matrix @ matrix.T
            matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix.float()


def descend(
    net: nn.Module,
    batch_loss: BatchLoss,
    *,
    steps: int,
    rate: float,
    seed: int,
    checkpoint: Path,
    until: int | None = None,
) -> None:
    """Train `net`, going on from the checkpoint if there is one, and leave it with its recent weights' average.

    The schedule spans `steps`. With `until`, it pauses at that step. A net in evaluation mode keeps the statistics
    of its batch normalisations.
    """
    last = until or steps
    first, average = 0, weights_of(net)
    if checkpoint.exists():
        header, arrays = modelfile.load(checkpoint, "checkpoint")
        shapes = {name: array.shape for name, array in arrays.items()}
        if all(shapes.get(f"latest.{name}") == own.shape for name, own in average.items()):
            first = header["step"]
            load_weights(net, {name: arrays[f"latest.{name}"] for name in average})
            average = {name: arrays[f"average.{name}"] for name in average}
        else:
            say(f"{checkpoint.stem}: the checkpoint is of another release's network, so this training starts again")
    # The optimisers' moments span a few hundred steps at most, so a short warm-up stands in for storing them.
    muon = Muon(value for value in net.parameters() if value.ndim > 1 and len(value) >= 16 and value[0].numel() >= 16)
    others = [value for value in net.parameters() if all(value is not kernel for kernel in muon.kernels)]
    adam = torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0, fused=True)

    rng, saved_at, losses = np.random.default_rng([seed, first]), time.monotonic(), []
    for step in tqdm(range(first + 1, last + 1), checkpoint.stem, steps, initial=first, leave=False, disable=None):
        now = rate * min((step - first) / min(WARM_UP, steps / 10), 1, (steps + 1 - step) / (DECAY_SHARE * steps))
        loss = batch_loss(rng)
        net.zero_grad()
        loss.backward()
        adam.param_groups[0]["lr"] = now
        adam.step()
        muon.step(now)
        losses.append(loss.item())
        if step % AVERAGE_EVERY == 0 or step == last:
            pull = min(AVERAGE_EVERY / (AVERAGE_SHARE * step), 1)
            average = {name: average[name] + pull * (value - average[name]) for name, value in weights_of(net).items()}
        if step == last or time.monotonic() - saved_at > CHECKPOINT_SECONDS:
            arrays = {f"latest.{name}": value for name, value in weights_of(net).items()}
            arrays |= {f"average.{name}": value for name, value in average.items()}
            modelfile.save(checkpoint, "checkpoint", {"step": step}, arrays)
            say(f"{checkpoint.stem}: step {step:,} of {steps:,}, loss {np.mean(losses):.3f}")
            saved_at, losses = time.monotonic(), []
    load_weights(net, average)
    net.eval()
