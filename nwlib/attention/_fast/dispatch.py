"""The weighted means of the values, without storing the weights.

torch's fused kernel does the ordinary work: the means, and their gradient in the tokens. For the
rest, which is higher derivatives, forward mode, vmap, dropout, and the gradient in the mass or at
huge scores, the softmax runs on one block of queries at a time.
"""

import math
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import dropout as drop
from torch.nn.functional import pad
from torch.utils.checkpoint import checkpoint

from nwlib._autodiff.transforms import inside_torch_func, transforms_of
from nwlib._inputs.batches import broadcast
from nwlib.attention._fast.blocks import BlockSum
from nwlib.attention._fast.compiled import compiled_means
from nwlib.attention._fast.fused import (
    aligned,
    fused_gradient_is_accurate,
    fused_means,
    has_fused_kernel,
)
from nwlib.attention._fast.nan_guard import Tokens
from nwlib.attention._fast.weights import block_of_weights

BLOCK = 2**19  # scores held at once: few enough for a CPU's cache
# A GPU and the compiler do better with few blocks. So does dropout, whose blocks each leave a
# record behind, which keeps the C library from reusing allocations of under 32 MB.
LARGE_BLOCK = 10_000_000
FEWEST_ROWS = 64  # with fewer queries in a block, the time goes on reading the keys


def all_weights(tokens: Tokens, scale: float) -> Tensor:
    """Return all the weights, ``[..., queries, keys]``."""
    q, k, _, *restrictions = _arguments(tokens)
    weights = block_of_weights(scale, tokens.visibility.causal, 0, q.shape[-2], q, k, *restrictions)
    return weights.to(q.dtype).to(q.device)


def weighted_means(tokens: Tokens, scale: float, dropout: float = 0) -> Tensor:
    """Return ``[..., queries, d_v]``. The row of a query that sees no key is to be discarded."""
    q, k, v, _, _, mass_change = arguments = _arguments(tokens)
    batch = broadcast(*[tensor.shape[:-2] for tensor in arguments if tensor is not None])
    queries, row_size = q.shape[-2], math.prod(batch) * k.shape[-2]
    compiling = torch.compiler.is_compiling()
    scores = LARGE_BLOCK if compiling or dropout or not q.is_cpu else BLOCK
    rows = max(FEWEST_ROWS, scores // max(row_size, 1))
    block = partial(_block_of_means, scale, tokens.visibility.causal, dropout)
    if queries * row_size == 0:
        return block(0, queries, *arguments)
    transforms = transforms_of(*arguments)
    is_ordinary = not (transforms.mapped or transforms.forward or dropout)
    fused = is_ordinary and has_fused_kernel(q, v, batch)
    if fused and not transforms.backward:
        return fused_means(tokens, scale)
    if fused and compiling and mass_change is None:  # a compiled graph has no second derivative
        return compiled_means(tokens, scale, rows)

    if compiling or dropout:  # a BlockSum can neither be traced nor repeat its random draws
        if queries <= rows:
            return block(0, queries, *arguments)
        if transforms.backward and not inside_torch_func():
            block = partial(checkpoint, block, use_reentrant=False)
        edges = (
            _power_of_two_edges(queries, rows) if compiling else [*range(0, queries, rows), queries]
        )
        return torch.cat([block(*ends, *arguments) for ends in pairwise(edges)], dim=-2)

    def padded_block(start: int, *arguments: Any) -> tuple[Tensor]:
        stop = min(start + rows, queries)
        return (pad(block(start, stop, *arguments), (0, 0, start, queries - stop)),)

    by_blocks = BlockSum(padded_block, range(0, queries, rows))
    if fused:
        return _BlockDerivatives.apply(fused_means(tokens, scale), by_blocks, scale, *arguments)
    return by_blocks(*arguments)[0]


def _arguments(tokens: Tokens) -> tuple[Any, ...]:
    visibility = tokens.visibility
    return (
        tokens.q,
        tokens.k,
        tokens.v,
        visibility.mask,
        visibility.log_mass,
        visibility.mass_change,
    )


def _power_of_two_edges(queries: int, rows: int) -> list[int]:
    """Return the edges of 2, 4, 8, ... blocks, since each number of blocks is compiled anew."""
    count = 2
    while count * rows < queries:
        count *= 2
    return [queries * index // count for index in range(count + 1)]


def _block_of_means(
    scale: float, causal: bool, dropout: float, start: int, stop: int, *arguments: Any
) -> Tensor:
    q, k, v, *restrictions = arguments
    weights = block_of_weights(scale, causal, start, stop, q, k, *restrictions)
    if dropout:
        weights = drop(weights, dropout)
    return (weights @ v.to(weights.device).to(weights.dtype)).to(v.dtype).to(v.device)


class _BlockDerivatives(torch.autograd.Function):
    """Pass the kernel's result through, and supply the derivatives that the kernel lacks."""

    generate_vmap_rule = True

    @staticmethod
    def forward(
        means: Tensor, by_blocks: BlockSum, scale: float, *arguments: Tensor | None
    ) -> Tensor:
        return means.view_as(means)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.by_blocks, ctx.scale = inputs[1:3]
        ctx.save_for_backward(*inputs[3:])

    @staticmethod
    def backward(ctx: Any, cotangent: Tensor) -> tuple[Tensor | None, ...]:
        wanted, arguments = ctx.needs_input_grad[3:], ctx.saved_tensors
        q, k = arguments[:2]
        # With gradients enabled, this gradient may be differentiated in turn.
        if torch.is_grad_enabled() or not fused_gradient_is_accurate(q, k, ctx.scale):
            return None, None, None, *ctx.by_blocks.gradients(arguments, wanted, cotangent)
        only_mass = [False] * (len(wanted) - 1) + [wanted[-1]]
        of_mass = ctx.by_blocks.gradients(arguments, only_mass, cotangent)
        return aligned(cotangent), None, None, *of_mass
