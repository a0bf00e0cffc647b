"""Training steps as CUDA graphs.

A step is about a thousand small kernels, and Python takes several times as long to launch them as
a GPU takes to run them. A graph records the launches for one shape of batch, forward and backward,
and replays them in one call. Python does not run during a replay, so this suits only a model and a
loss that do the same for every batch of a shape.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from qa_lightning.data.batches import Batch
from qa_lightning.data.lexicon import Words

_TOKENS = 16  # lengths are rounded up to a multiple of this, so that few graphs serve all batches


def in_common_shape(batch: Batch) -> Batch:
    """The same batch with more padding, which changes no score."""

    def longer(tensor: Tensor) -> Tensor:
        return functional.pad(tensor, (0, -tensor.shape[-1] % _TOKENS))

    def with_first_word(tokens: Tensor) -> Tensor:  # as `Source` pads
        return torch.cat([tokens, tokens[:, :1].expand(-1, -tokens.shape[1] % _TOKENS)], 1)

    passage, question = with_first_word(batch.passage), with_first_word(batch.question)
    tokens, distinct = passage.numel() + question.numel(), len(batch.words.vectors)
    spare = (tokens // 2 if distinct <= tokens // 2 else tokens) - distinct
    return replace(
        batch,
        words=Words(*(functional.pad(c, (0, 0) * (c.ndim - 1) + (0, spare)) for c in batch.words)),
        passage=passage,
        passage_mask=longer(batch.passage_mask),
        question=question,
        question_mask=longer(batch.question_mask),
        teacher=None if batch.teacher is None else longer(batch.teacher),
    )


def _tensors(batch: Batch) -> list[Tensor]:
    return [*batch.words, *(value for value in vars(batch).values() if isinstance(value, Tensor))]


class _WithGradient(torch.autograd.Function):
    """Losses whose first has a known gradient: all the weights', end to end."""

    @staticmethod
    def forward(ctx: Any, losses: Tensor, gradient: Tensor, *weights: Tensor) -> Tensor:
        ctx.gradient, ctx.shapes = gradient, [weight.shape for weight in weights]
        return losses.clone()

    @staticmethod
    def backward(ctx: Any, by_losses: Tensor) -> tuple[Tensor | None, ...]:
        parts = (ctx.gradient * by_losses[0]).split([shape.numel() for shape in ctx.shapes])
        return None, None, *map(Tensor.view, parts, ctx.shapes)


class _Graph(NamedTuple):
    launches: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    losses: Tensor
    gradient: Tensor
    weights: list[Tensor]


class CudaGraphs:
    """Stands in for `losses`, whose first value is the one to minimise.

    The graphs share their memory, so each result must go backward before the next call.
    """

    def __init__(self, losses: Callable[[Batch], Tensor], weights: Sequence[Tensor]) -> None:
        self._losses, self._weights = losses, [w for w in weights if w.requires_grad]
        self._memory = torch.cuda.graph_pool_handle()
        self._graphs: dict[tuple[torch.Size, ...], _Graph | None] = {}

    def __call__(self, batch: Batch) -> Tensor:
        batch = in_common_shape(batch)
        inputs = _tensors(batch)
        shape = tuple(tensor.shape for tensor in inputs)
        if shape not in self._graphs:  # the libraries choose and compile their kernels now
            self._graphs[shape] = None
            return self._losses(batch)
        graph = self._graphs[shape] = self._graphs[shape] or self._record(batch)
        torch._foreach_copy_(graph.inputs, inputs)
        graph.launches.replay()
        return _WithGradient.apply(graph.losses, graph.gradient, *graph.weights)

    def _record(self, batch: Batch) -> _Graph:
        launches = torch.cuda.CUDAGraph()
        torch.clear_autocast_cache()  # or the graph would keep today's weights
        # Other threads, such as W&B's, may call CUDA meanwhile.
        with torch.cuda.graph(launches, self._memory, capture_error_mode="thread_local"):
            losses = self._losses(batch)
            # Retained, or one stream could reuse a saved tensor's memory while the other reads it.
            with torch.autocast("cuda", enabled=False):
                found = torch.autograd.grad(
                    losses[0], self._weights, retain_graph=True, allow_unused=True
                )
            gradient = torch.cat([part.flatten() for part in found if part is not None])
        torch.clear_autocast_cache()
        used = [w for w, part in zip(self._weights, found, strict=True) if part is not None]
        return _Graph(launches, _tensors(batch), losses.detach(), gradient, used)
