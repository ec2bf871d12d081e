"""Multi-head attention, as a sum of one term for each head."""

import math
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from nwlib._arguments import as_count
from nwlib._inputs import ArrayLike
from nwlib.attention._arguments import (
    batches_of,
    common_batch,
    read_given,
    read_visibility,
    require_tokens,
)
from nwlib.attention._fused import fused_attention
from nwlib.attention._head import plain_weights
from nwlib.attention._visibility import Visibility, quarantine, stained


@dataclass(frozen=True, eq=False)
class Heads:
    """What each head of a layer did. :meth:`MultiHeadAttention.heads` returns it.

    Attributes
    ----------
    weights : Tensor
        ``[..., heads, queries, keys]``: each head's attention weights.
    terms : Tensor
        ``[..., heads, queries, d_model]``: what each head adds to the output.
    output : Tensor
        ``[..., queries, d_model]``: the sum of the terms, plus the output bias.
    """

    weights: Tensor
    terms: Tensor
    output: Tensor


class MultiHeadAttention(nn.Module):
    r"""A layer of attention heads, for self-attention and cross-attention.

    With the tokens as the rows of :math:`X` and of the context :math:`C`, the output is

    .. math::

        b_O + \sum_j \mathrm{attend}(X W_Q^j + b_Q^j,\; C W_K^j + b_K^j,\; C W_V^j + b_V^j)\, W_O^j,

    where :func:`attend` has the scale :math:`1/\sqrt{d_k}`. There is no dropout. The matrices start
    uniformly distributed with variance 2 / (rows + columns), and the biases at zero.

    Parameters
    ----------
    d_model : int
        The width of the input ``x`` and of the output.
    num_heads : int
        The number of heads.
    head_dim : int, optional
        The width :math:`d_k = d_v` of each head. By default ``d_model / num_heads``.
    context_dim : int, optional
        The width of ``context``, torch's ``kdim``. By default ``d_model``.
    value_context_dim : int, optional
        The width of ``value_context``, torch's ``vdim``. By default ``context_dim``.
    bias : bool
        Whether the four projections add a bias.
    generator : torch.Generator, optional
        The source of the initial weights. By default torch's global one, as for any layer.
    device, dtype : optional
        Those of the parameters. The layer converts its inputs to this dtype.

    Attributes
    ----------
    query_weight, key_weight, value_weight : torch.nn.Parameter
        ``[input width, heads * head_dim]``: the heads' matrices side by side. :attr:`query`,
        :attr:`key` and :attr:`value` show them head by head.
    output_weight : torch.nn.Parameter
        ``[heads * head_dim, d_model]``. :attr:`output` shows it head by head.
    query_bias, key_bias, value_bias, output_bias : torch.nn.Parameter or None
        One entry for each column of the matching matrix.

    Examples
    --------
    >>> generator = torch.Generator().manual_seed(0)
    >>> layer = MultiHeadAttention(512, 8, generator=generator)
    >>> x = torch.randn(2, 10, 512, generator=generator)
    >>> layer(x, causal=True).shape
    torch.Size([2, 10, 512])
    >>> layer.key.shape
    torch.Size([8, 512, 64])
    """

    def __init__(
        self,
        d_model: int,
        num_heads: int,
        *,
        head_dim: int | None = None,
        context_dim: int | None = None,
        value_context_dim: int | None = None,
        bias: bool = True,
        generator: torch.Generator | None = None,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.d_model = as_count("d_model", d_model)
        self.num_heads = as_count("num_heads", num_heads)
        if head_dim is None and d_model % num_heads:
            raise ValueError(
                f"num_heads = {num_heads} does not divide d_model = {d_model}. "
                "Choose a divisor, or pass head_dim."
            )
        self.head_dim = _size("head_dim", head_dim, self.d_model // self.num_heads)
        self.context_dim = _size("context_dim", context_dim, self.d_model)
        self.value_context_dim = _size("value_context_dim", value_context_dim, self.context_dim)

        def matrix(rows: int, columns: int) -> nn.Parameter:
            weight = torch.empty(rows, columns, device=device, dtype=dtype)
            source = weight.device if generator is None else generator.device
            bound = math.sqrt(6 / (rows + columns))
            drawn = weight.to(source).uniform_(-bound, bound, generator=generator)
            return nn.Parameter(drawn.to(weight.device))

        def vector(size: int) -> nn.Parameter | None:
            return nn.Parameter(torch.zeros(size, device=device, dtype=dtype)) if bias else None

        width = self.num_heads * self.head_dim
        self.query_weight, self.query_bias = matrix(self.d_model, width), vector(width)
        self.key_weight, self.key_bias = matrix(self.context_dim, width), vector(width)
        self.value_weight, self.value_bias = matrix(self.value_context_dim, width), vector(width)
        self.output_weight, self.output_bias = matrix(width, self.d_model), vector(self.d_model)

    @property
    def query(self) -> Tensor:
        """Each head's :math:`W_Q`, as a differentiable view ``[heads, d_model, d_k]``."""
        return self._split(self.query_weight)

    @property
    def key(self) -> Tensor:
        """Each head's :math:`W_K`, as a differentiable view ``[heads, context_dim, d_k]``."""
        return self._split(self.key_weight)

    @property
    def value(self) -> Tensor:
        """Each head's :math:`W_V`, as a differentiable view ``[heads, value_context_dim, d_v]``."""
        return self._split(self.value_weight)

    @property
    def output(self) -> Tensor:
        """Each head's :math:`W_O`, as a differentiable view ``[heads, d_v, d_model]``."""
        return self.output_weight.unflatten(0, (self.num_heads, self.head_dim))

    def forward(
        self,
        x: ArrayLike,
        context: ArrayLike | None = None,
        *,
        value_context: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        mass: ArrayLike | None = None,
        causal: bool = False,
    ) -> Tensor:
        """Return the layer's output, through the fused kernel.

        Parameters
        ----------
        x : array_like
            ``[..., queries, d_model]``: the tokens that make the queries.
        context : array_like, optional
            ``[..., keys, context_dim]``: the tokens that make the keys. By default `x`.
        value_context : array_like, optional
            ``[..., keys, value_context_dim]``: those that make the values. By default `context`.
        mask : array_like of bool, optional
            ``[..., queries, keys]``, where any size may be 1. ``True`` means *may attend*, the
            opposite of ``torch.nn.MultiheadAttention``. All heads share it, so leading dimensions
            are always batch dimensions. For padding, pass ``is_real[:, None, :]``.
        mass : array_like, optional
            ``[..., keys]``: the weight of each key, as for :func:`attend`. All heads share it.
        causal : bool
            Whether query i may see only the keys 0 to i, on top of `mask` and `mass`.

        Returns
        -------
        Tensor
            ``[..., queries, d_model]``. A query that may see no key gets the output bias.

        Notes
        -----
        Padding may hold NaN: as for :func:`attend`, only the queries that meet it get a row of NaN.
        In self-attention these include the padding itself, so leave its rows out of the loss.

        There is no double backward. For that, use ``layer.heads(...).output``.
        """
        q, k, v, visibility, stain = self._project(x, context, value_context, mask, mass, causal)
        means = fused_attention(q, k, v, visibility, self.head_dim**-0.5)
        joined = means.transpose(-3, -2).flatten(-2)  # [..., queries, heads * d_v]
        return stained(linear(joined, self.output_weight.T, self.output_bias), stain)

    def heads(
        self,
        x: ArrayLike,
        context: ArrayLike | None = None,
        *,
        value_context: ArrayLike | None = None,
        mask: ArrayLike | None = None,
        mass: ArrayLike | None = None,
        causal: bool = False,
    ) -> Heads:
        """Return each head's weights and its term of the output, by the plain formula.

        The arguments are those of :meth:`forward`.

        Examples
        --------
        >>> layer = MultiHeadAttention(6, 3, generator=torch.Generator().manual_seed(0))
        >>> x = torch.eye(4, 6)
        >>> heads = layer.heads(x)
        >>> heads.weights.shape, heads.terms.shape
        (torch.Size([3, 4, 4]), torch.Size([3, 4, 6]))
        >>> torch.allclose(heads.terms.sum(dim=0) + layer.output_bias, layer(x), atol=1e-6)
        True
        """
        q, k, v, visibility, stain = self._project(x, context, value_context, mask, mass, causal)
        q, k, v, overflow = quarantine(q, k, v, visibility)  # a projection can break a token too
        working = torch.promote_types(v.dtype, torch.float32)
        weights = plain_weights(q.to(working), k.to(working), visibility, self.head_dim**-0.5)
        weights = stained(weights.to(v.dtype), overflow)  # [..., heads, queries, keys]
        terms = weights @ v @ self.output  # [..., heads, queries, d_model]
        output = terms.sum(dim=-3)
        if self.output_bias is not None:
            output = output + self.output_bias.to(output.dtype)
        head_stain = None if stain is None else stain.unsqueeze(-3)
        return Heads(
            stained(weights, head_stain), stained(terms, head_stain), stained(output, stain)
        )

    @classmethod
    def from_torch(cls, module: nn.MultiheadAttention) -> Self:
        """Return a layer with a copy of `module`'s weights, in its dtype and on its device.

        The copy is batch first, whatever ``module.batch_first`` is. torch's boolean masks mean the
        opposite of ours: its ``attn_mask`` becomes ``mask=~attn_mask``, and its
        ``key_padding_mask`` becomes ``mask=~key_padding_mask[:, None, :]``.

        Raises
        ------
        ValueError
            If `module` uses ``add_bias_kv`` or ``add_zero_attn``, or is applying dropout. A module
            with dropout is accepted after ``module.eval()``; the copy has none, even in training.

        Examples
        --------
        >>> module = torch.nn.MultiheadAttention(8, 2, batch_first=True)
        >>> x = torch.eye(3, 8)
        >>> layer = MultiHeadAttention.from_torch(module)
        >>> torch.allclose(layer(x), module(x, x, x)[0], atol=1e-6)
        True
        """
        _require_representable(module)
        layer = cls(
            module.embed_dim,
            module.num_heads,
            context_dim=module.kdim,
            value_context_dim=module.vdim,
            bias=module.in_proj_bias is not None or module.out_proj.bias is not None,
            generator=torch.Generator(),  # leaves the global random state alone
            device=module.out_proj.weight.device,
            dtype=module.out_proj.weight.dtype,
        )
        if module.in_proj_weight is None:
            weights = [module.q_proj_weight, module.k_proj_weight, module.v_proj_weight]
        else:
            weights = module.in_proj_weight.chunk(3)
        biases = [None] * 3 if module.in_proj_bias is None else module.in_proj_bias.chunk(3)
        with torch.no_grad():
            for name, weight, bias in zip(
                ["query", "key", "value", "output"],
                [*weights, module.out_proj.weight],
                [*biases, module.out_proj.bias],
                strict=True,
            ):
                layer.get_parameter(f"{name}_weight").copy_(weight.T)  # torch computes x W^T
                if bias is not None:
                    layer.get_parameter(f"{name}_bias").copy_(bias)
        return layer

    def extra_repr(self) -> str:
        """Return the sizes that ``print`` shows."""
        return f"d_model={self.d_model}, num_heads={self.num_heads}, head_dim={self.head_dim}"

    def _split(self, rows: Tensor) -> Tensor:
        """View ``[..., rows, heads * head_dim]`` as ``[..., heads, rows, head_dim]``."""
        return rows.view(*rows.shape[:-1], self.num_heads, self.head_dim).transpose(-3, -2)

    def _project(
        self,
        x: ArrayLike,
        context: ArrayLike,
        value_context: ArrayLike,
        mask: ArrayLike,
        mass: ArrayLike,
        causal: bool,
    ) -> tuple[Tensor, Tensor, Tensor, Visibility, Tensor | None]:
        """Check the arguments, and return q, k and v as ``[..., heads, tokens, head_dim]``."""
        required = {"x": x, "the layer": self.query_weight}  # all tensors must share its device
        _, given = read_given(
            required, context=context, value_context=value_context, mask=mask, mass=mass
        )
        weight = given.pop("the layer")
        mask, mass = given.pop("mask", None), given.pop("mass", None)
        given = {name: tokens.to(weight) for name, tokens in given.items()}
        key_source = "context" if "context" in given else "x"
        value_source = "value_context" if "value_context" in given else key_source
        x = _with_width("x", given, "d_model", self.d_model)
        context = _with_width(key_source, given, "context_dim", self.context_dim)
        value_context = _with_width(
            value_source, given, "value_context_dim", self.value_context_dim
        )
        if value_context.shape[-2] != context.shape[-2]:
            raise ValueError(
                f"value_context has {value_context.shape[-2]} tokens, but {key_source} has "
                f"{context.shape[-2]}. Give one value for each key."
            )
        visibility = read_visibility(x, context, mask, mass, causal)
        _require_no_new_batch(common_batch(**batches_of(given)), mask=mask, mass=mass)

        # Broken tokens go before the projections, or they would reach the weights' gradients.
        x, context, value_context, stain = quarantine(x, context, value_context, visibility)
        q = self._split(linear(x, self.query_weight.T, self.query_bias))
        k = self._split(linear(context, self.key_weight.T, self.key_bias))
        v = self._split(linear(value_context, self.value_weight.T, self.value_bias))
        return q, k, v, visibility.for_every_head(), stain


def _size(name: str, size: int | None, default: int) -> int:
    return default if size is None else as_count(name, size)


def _with_width(name: str, given: dict[str, Tensor], option: str, width: int) -> Tensor:
    tokens = given[name]
    require_tokens(name, tokens)
    if tokens.shape[-1] != width:
        raise ValueError(
            f"{name} has {tokens.shape[-1]} features, but the layer has {option} = {width}. "
            f"Pass {'x' if option == 'd_model' else option.removesuffix('_dim')} with shape "
            f"[..., tokens, {width}]."
        )
    return tokens


def _require_no_new_batch(batch: tuple[int, ...], **optional: Tensor | None) -> None:
    """Refuse a mask or a mass with a head dimension, which would broadcast into a larger batch."""
    given = {name: tensor for name, tensor in optional.items() if tensor is not None}
    for name, own in batches_of(given).items():
        sizes = zip(reversed(own), reversed(batch), strict=False)
        if len(own) > len(batch) or any(size not in (1, full) for size, full in sizes):
            raise ValueError(
                f"{name} has the batch dimensions {list(own)}, which do not fit the tokens' "
                f"{list(batch)}. All heads share one {name}, so leave out any head dimension."
            )


def _require_representable(module: nn.MultiheadAttention) -> None:
    if not isinstance(module, nn.MultiheadAttention):
        raise TypeError(
            f"module must be a torch.nn.MultiheadAttention, but it is a {type(module).__name__}. "
            "Of a torch transformer layer, pass .self_attn."
        )
    if module.bias_k is not None or module.add_zero_attn:
        option = "add_zero_attn" if module.add_zero_attn else "add_bias_kv"
        raise ValueError(
            f"module has {option}=True, which adds a key that comes from no token, and this layer "
            "has no such key. Build the module without it."
        )
    if module.dropout > 0 and module.training:
        raise ValueError(
            f"module is in training mode with dropout={module.dropout}, and this layer has no "
            "dropout. Pass module.eval() to copy the weights without it."
        )
