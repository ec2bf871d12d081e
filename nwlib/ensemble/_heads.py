"""Nadaraya-Watson heads, each with its own key projection, computed as attention."""

import math

import numpy as np
import torch
from torch import Tensor

from nwlib._arguments import require_choice, require_shape
from nwlib._inputs import ArrayLike, Progress, deliver
from nwlib.attention import attend, attention_weights
from nwlib.ensemble._arguments import read_float64

BLOCK = 2**21  # about how many numbers to work on at once


def head_predictions(
    queries: ArrayLike,
    x: ArrayLike,
    y: ArrayLike,
    projections: ArrayLike,
    *,
    bandwidth: ArrayLike,
    kernel: str = "gaussian",
    progress: Progress | None = None,
) -> Tensor:
    r"""Return each head's Nadaraya-Watson estimate at each query.

    .. math:: \hat f_j(q) = \frac{\sum_i \kappa(q W_j, x_i W_j)\, y_i}
        {\sum_i \kappa(q W_j, x_i W_j)}

    The leading dimensions of the four arrays, such as one of trials, broadcast. The weights are
    never all stored.

    Parameters
    ----------
    queries : [..., m, d]
        Where to estimate.
    x : [..., n, d]
        The observed points.
    y : [..., n]
        Their responses.
    projections : [..., heads, d, d_k]
        The matrices :math:`W_j`, of any rank. A zero head predicts the mean response.
    bandwidth : number or [heads]
        The positive length :math:`h`: one for all heads, or one for each.
    kernel : str
        ``"gaussian"`` is :math:`\kappa(u, v) = \exp(-\|u - v\|^2 / 2h^2)`, and ``"dot"`` is
        :math:`\exp(u \cdot v / h^2)`.
    progress : callable, optional
        Called as ``progress(done, total)`` after each block of queries.

    Returns
    -------
    Tensor
        [..., heads, m]. It can be differentiated once, in every array and in `bandwidth`.

    Notes
    -----
    Gaussian scores are off by about :math:`10^{-16} (r / h)^2`, where :math:`r` is the spread of
    the keys. Beyond :math:`r / h = 10^5`, use :func:`nwlib.kernel.nadaraya_watson` on each head.

    Examples
    --------
    The response is the first coordinate, which only the first head sees.

    >>> x = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
    >>> heads = [[[1], [0]], [[0], [1]]]
    >>> head_predictions([[1, 1]], x, [2, 2, 0, 0], heads, bandwidth=1)
    tensor([[1.7616],
            [1.0000]], dtype=torch.float64)
    """
    placement, (queries, x, y, projections, h) = read_float64(
        queries=queries, x=x, y=y, projections=projections, bandwidth=bandwidth
    )
    _check(queries, x, projections, h, kernel)
    require_shape("y", y, batch=True, n=x.shape[-2])
    batch = _common_batch(queries, x, projections, y=y.shape[:-1])
    (m, d), n, (heads, _, d_k) = queries.shape[-2:], x.shape[-2], projections.shape[-3:]

    trials_at_once = max(1, BLOCK // (n * d + heads * (n + m) * d_k + heads * n * m))
    queries_at_once = max(32, BLOCK // (heads * n))

    def blocks(tensor: Tensor, *shape: int) -> tuple[Tensor, ...]:
        return tensor.expand(*batch, *shape).reshape(-1, *shape).split(trials_at_once)

    result = x.new_empty(math.prod(batch), heads, m)
    arrays = (
        blocks(queries, m, d),
        blocks(x, n, d),
        blocks(y, n),
        blocks(projections, heads, d, d_k),
    )
    for index, (some_queries, points, responses, matrices) in enumerate(zip(*arrays, strict=True)):
        q, k = _queries_and_keys(some_queries, points, matrices, h, kernel)
        values = responses[:, None, :, None]  # [trials, 1, n, 1], the same for all heads
        first = index * trials_at_once
        for start in range(0, m, queries_at_once):
            stop = min(start + queries_at_once, m)
            estimates = attend(q[:, :, start:stop], k, values, scale=1)[..., 0]
            result[first : first + len(q), :, start:stop] = estimates
            if progress is not None:
                progress(first * m + len(q) * stop, len(result) * m)
    return deliver(_require_defined(result).reshape(*batch, heads, m), placement)


def head_smoothers(
    queries: ArrayLike,
    x: ArrayLike,
    projections: ArrayLike,
    *,
    bandwidth: ArrayLike,
    kernel: str = "gaussian",
) -> Tensor:
    r"""Return each head's weights on the points, so that its predictions are ``S[j] @ y``.

    .. math:: (S_j)_{qi} = \frac{\kappa(q W_j, x_i W_j)}{\sum_l \kappa(q W_j, x_l W_j)}

    Parameters
    ----------
    queries, x, projections, bandwidth, kernel
        As in :func:`head_predictions`.

    Returns
    -------
    Tensor
        [..., heads, m, n]. Each row sums to 1. It can be differentiated any number of times.

    Examples
    --------
    >>> x = [[1, 1], [1, -1], [-1, 1], [-1, -1]]
    >>> heads = [[[1], [0]], [[0], [1]]]
    >>> head_smoothers([[1, 1]], x, heads, bandwidth=math.sqrt(2 / math.log(3)))[:, 0]
    tensor([[0.3750, 0.3750, 0.1250, 0.1250],
            [0.3750, 0.1250, 0.3750, 0.1250]], dtype=torch.float64)
    """
    placement, (queries, x, projections, h) = read_float64(
        queries=queries, x=x, projections=projections, bandwidth=bandwidth
    )
    _check(queries, x, projections, h, kernel)
    _common_batch(queries, x, projections)
    q, k = _queries_and_keys(queries, x, projections, h, kernel)
    return deliver(_require_defined(attention_weights(q, k, scale=1)), placement)


def _queries_and_keys(
    queries: Tensor, x: Tensor, projections: Tensor, h: Tensor, kernel: str
) -> tuple[Tensor, Tensor]:
    """Return vectors whose dot products are the logarithms of the kernel, up to row constants."""
    # Centring keeps the digits of points far from the origin, and changes no weight.
    centre = x.detach().mean(dim=-2, keepdim=True)
    if kernel == "gaussian":
        queries = queries - centre
    matrices = projections / h.reshape(-1, 1, 1)
    q = torch.einsum("...md,...jdk->...jmk", queries, matrices)  # [..., heads, m, d_k]
    k = torch.einsum("...nd,...jdk->...jnk", x - centre, matrices)  # [..., heads, n, d_k]
    if kernel == "dot":
        return q, k
    # -|q - k|^2 / 2 = q.k - |k|^2 / 2 - |q|^2 / 2, and softmax ignores the last term.
    q = torch.cat([q, torch.ones_like(q[..., :1])], dim=-1)
    k = torch.cat([k, -k.square().sum(dim=-1, keepdim=True) / 2], dim=-1)
    return q, k


def _check(queries: Tensor, x: Tensor, projections: Tensor, h: Tensor, kernel: str) -> None:
    require_choice("kernel", kernel, "gaussian", "dot")
    require_shape("x", x, batch=True, n=None, d=None)
    require_shape("queries", queries, batch=True, m=None, d=x.shape[-1])
    require_shape("projections", projections, batch=True, heads=None, d=x.shape[-1], d_k=None)
    if h.ndim:
        require_shape("bandwidth", h, heads=projections.shape[-3])
    if (h <= 0).any():
        raise ValueError(f"bandwidth must be positive, but has {h.min().item()}.")


def _common_batch(
    queries: Tensor, x: Tensor, projections: Tensor, **others: tuple[int, ...]
) -> tuple[int, ...]:
    batches = {
        "queries": queries.shape[:-2],
        "x": x.shape[:-2],
        "projections": projections.shape[:-3],
        **others,
    }
    try:
        return np.broadcast_shapes(*batches.values())
    except ValueError:
        found = ", ".join(f"{name} has {list(batch)}" for name, batch in batches.items())
        raise ValueError(
            f"The leading dimensions do not broadcast: {found}. Make each of them equal or 1."
        ) from None


def _require_defined(result: Tensor) -> Tensor:
    if not result.isfinite().all():
        raise ValueError("The heads overflow. Rescale the data, or use a larger bandwidth.")
    return result
