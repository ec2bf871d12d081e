"""Attention through torch's fused kernel, which never stores the matrix of weights.

torch falls back on the plain formula, without a warning, unless the inputs have four dimensions,
one batch shape, one width and unit stride, and the mask has unit stride and needs no gradient.
This module sees to it.
"""

import math

import torch
from torch import Tensor
from torch.linalg import vector_norm
from torch.nn.functional import pad, scaled_dot_product_attention

from nwlib._inputs.batches import broadcast
from nwlib._inputs.precision import Placement
from nwlib.attention._fast.nan_guard import Tokens
from nwlib.attention._fast.products import without_autocast
from nwlib.attention._fast.weights import logit_bias

LARGEST_SCORE = 1024
LARGEST_GPU_BATCH = 2**16 - 1  # along each of the kernel's two batch axes: CUDA's limit on a grid


def has_fused_kernel(q: Tensor, v: Tensor, batch: tuple[int, ...]) -> bool:
    """Whether torch has a fused kernel for these tokens that is right on their device."""
    if q.is_cpu:
        return True
    fits = max([math.prod(batch[:-1]), *batch[-1:]]) <= LARGEST_GPU_BATCH
    # CUDA's kernel takes 32 or 64 queries at a time. If the last is alone and the batch shares its
    # values, the kernel takes a short cut that reads the wrong row of the mask (torch 2.13).
    takes_short_cut = v.shape[:-2] != batch and q.shape[-2] % 32 == 1
    return q.dtype != torch.float64 and fits and not takes_short_cut


def aligned(tokens: Tensor) -> Tensor:
    """Copy a view whose rows CUDA's kernel cannot read, since it takes four numbers at a time."""
    if tokens.is_cpu or torch.compiler.is_compiling():  # compiled code makes its own copies
        return tokens
    if any(step % 4 for step in (tokens.storage_offset(), *tokens.stride()[:-1])):
        return tokens.clone(memory_format=torch.contiguous_format)
    return tokens


def fused_gradient_is_accurate(q: Tensor, k: Tensor, scale: float) -> Tensor:
    """Whether no score can be so large that the kernel's backward pass goes wrong.

    That pass computes the scores again and compares them with those of the forward pass, so its
    relative error is their rounding error: all the digits, for one key that is 1e6 times too long.
    """
    longest_q, longest_k = (vector_norm(tokens.detach(), dim=-1).amax() for tokens in (q, k))
    return scale * longest_q * longest_k <= LARGEST_SCORE


def fused_means(tokens: Tokens, scale: float) -> Tensor:
    """Return ``[..., queries, d_v]``. The row of a query that sees no key is to be discarded."""
    q, k, visibility = tokens.q, tokens.k, tokens.visibility
    log_mass = visibility.log_mass
    if log_mass is not None and (visibility.causal or visibility.mask is not None):
        # mass * exp(q.k) = exp((q, 1).(k, log mass)): the mass is one more coordinate of the key,
        # and need not be multiplied out with the mask. The floor is far below every score.
        q, scale = _append_feature(q * scale, visibility.sees_any.to(q.dtype)), 1
        k, log_mass = _append_feature(k, log_mass.mT.clamp(min=-torch.finfo(k.dtype).max / 2)), None
    bias = logit_bias(visibility.mask, log_mass, q.dtype)
    return _run_kernel(q, k, tokens.v, bias, visibility.causal, scale)


def _append_feature(tokens: Tensor, coordinate: Tensor) -> Tensor:
    """Join ``[..., tokens, d]`` and ``[..., tokens, 1]`` into ``[..., tokens, d + 1]``."""
    shape = broadcast(tokens.shape[:-1], coordinate.shape[:-1])
    return torch.cat([tokens.expand(*shape, -1), coordinate.expand(*shape, 1)], dim=-1)


def _run_kernel(
    q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, causal: bool, scale: float
) -> Tensor:
    batch = broadcast(*[t.shape[:-2] for t in (q, k, v, bias) if t is not None])
    queries, d_k, d_v, dtype = q.shape[-2], q.shape[-1], v.shape[-1], q.dtype
    # Zero columns change no inner product. The GPU kernels want a multiple of 8.
    width = max(d_k, d_v) if q.is_cpu else 8 * math.ceil(max(d_k, d_v) / 8)
    with without_autocast(q.device):
        # CUDA's float32 kernel pays no heed to TF32. The CPU's may, but it also runs in float64.
        working = Placement(dtype, q.device).working_dtype if q.is_cpu else dtype
        q, k, v = (
            _four_dimensional(_pad_and_expand(tokens.to(working), batch, width), batch)
            for tokens in (q, k, v)
        )
        bias = None if bias is None else _four_dimensional(bias.to(working).contiguous(), batch)
        output = scaled_dot_product_attention(q, k, v, bias, is_causal=causal, scale=scale)
    output = output if width == d_v else output[..., :d_v]
    return (output if len(batch) == 2 else output.reshape(*batch, queries, d_v)).to(dtype)


def _pad_and_expand(tokens: Tensor, batch: tuple[int, ...], width: int) -> Tensor:
    """Pad the features with zeros, make them adjacent in memory, and broadcast to `batch`."""
    if tokens.shape[-1] < width:
        tokens = pad(tokens, (0, width - tokens.shape[-1]))
    if tokens.stride(-1) != 1:
        tokens = tokens.clone(memory_format=torch.contiguous_format)
    tokens = aligned(tokens)
    return tokens if tokens.shape[:-2] == batch else tokens.expand(*batch, -1, -1)


def _four_dimensional(tensor: Tensor, batch: tuple[int, ...]) -> Tensor:
    """Make a tensor four-dimensional, merging all batch dimensions but the last."""
    if tensor.ndim == 4 and len(batch) == 2:
        return tensor
    if any(size != 1 for size in tensor.shape[:-3]):  # else it broadcasts, and needs no copy
        tensor = tensor.expand(*batch[:-1], *tensor.shape[-3:])
    return tensor.reshape(-1, *(1, *tensor.shape)[-3:])
