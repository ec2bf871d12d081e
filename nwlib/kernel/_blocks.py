"""Work through an [m, n] table a few rows at a time, so that it is never held whole."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from nwlib._inputs import Progress

# Numbers per block. A CPU wants a block to fit in its cache, and a GPU wants few, large steps.
CPU_BLOCK = 2**18
GPU_BLOCK = 2**24


@dataclass
class Tally:
    """Count finished work, and report it to a caller's ``progress(done, total)``."""

    progress: Progress | None = None
    total: int = 0
    done: int = 0

    def __post_init__(self) -> None:
        if self.progress is not None and not callable(self.progress):
            raise TypeError(
                f"progress must be a function progress(done, total) or None, not {self.progress!r}."
            )

    def add(self, amount: int) -> None:
        self.done += amount
        if self.progress is not None and amount > 0:
            self.progress(self.done, self.total)


def split(rows: Tensor, width: int) -> tuple[Tensor, ...]:
    """Split row numbers into blocks, where each row needs `width` numbers of memory."""
    size = CPU_BLOCK if rows.device.type == "cpu" else GPU_BLOCK
    return rows.split(max(1, size // width))


def blockwise(
    function: Callable[..., Tensor], blocks: tuple[Tensor, ...], tally: Tally, *tensors: Tensor
) -> Tensor:
    """Return ``torch.cat([function(rows, *tensors) for rows in blocks])`` in bounded memory."""
    if len(blocks) > 1:
        return _Recomputed.apply(function, blocks, tally, *tensors)
    result = function(blocks[0], *tensors)
    tally.add(len(result))
    return result


class _Recomputed(torch.autograd.Function):
    """Autograd would keep every block for the backward pass. This computes each one again."""

    @staticmethod
    def forward(*arguments: Any) -> Tensor:
        function, blocks, tally, *tensors = arguments
        sizes = [len(rows) for rows in blocks]
        # One output, made first: small results kept between large temporaries fragment the heap.
        empty = function(blocks[0][:0], *tensors)
        result = empty.new_empty(sum(sizes), empty.shape[1])
        for rows, part in zip(blocks, result.split(sizes), strict=True):
            part.copy_(function(rows, *tensors))
            tally.add(len(rows))
        return result

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.function, ctx.blocks, _, *tensors = inputs
        ctx.save_for_backward(*tensors)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        will_differentiate_again = torch.is_grad_enabled()
        parts = gradients[0].split([len(rows) for rows in ctx.blocks])
        with torch.enable_grad():
            # Views keep the gradients apart when one tensor was passed in two places.
            tensors = [tensor.view_as(tensor) for tensor in ctx.saved_tensors]
            wanted = [tensor for tensor in tensors if tensor.requires_grad]
            totals = [torch.zeros_like(tensor) for tensor in wanted]
            for rows, part in zip(ctx.blocks, parts, strict=True):
                result = ctx.function(rows, *tensors)
                terms = torch.autograd.grad(
                    result, wanted, part, create_graph=will_differentiate_again
                )
                for total, term in zip(totals, terms, strict=True):
                    total.add_(term)
        return None, None, None, *(totals.pop(0) if t.requires_grad else None for t in tensors)
