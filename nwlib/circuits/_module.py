"""The same transformers in floating point, on batches of padded sequences."""

import math
import operator
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn

from nwlib._arguments import as_number, require_shape
from nwlib._inputs import ArrayLike, deliver, read, require_finite
from nwlib.circuits._heads import DotProduct, Head, Projection, compared_slots
from nwlib.circuits._semirings import Semiring
from nwlib.circuits._tokens import Tokens, require_slots
from nwlib.circuits._tracing import KEY, QUERY, apply
from nwlib.circuits._transformer import Layer, Transformer, require_transformer

Columns = dict[str, Tensor]  # one [batch, n] tensor for each slot


class TransformerModule(nn.Module):
    """A :class:`Transformer` as a torch module, in the dtype and on the device of its input.

    It has no parameters: the heads and activations are those of `transformer`. Time and memory are
    O(batch n^2). Floats are not a ring, so the theorems hold here only approximately:

    - **Gate numbers.** Winners are found by exact comparison, which needs whole scores to be
      exact. A head whose score could pass 2^24 in float32, or 2^53 in float64, is refused. The
      constructions accept gate numbers and fan-ins up to 2,000 in float32 and 2^25 in float64.
    - **Sign goes wrong at zero**, by a whole unit and with no error. A sum S of k terms is
      computed as (S / (k + 1)) (k + 1), which need not be S. Add 12 inputs of which 7 are 1 and
      the rest 0, and subtract 7: in float32 the sign of the result is not 0. In float64 the same
      happens with 21 inputs of which 15 are 1. Only :meth:`Transformer.run` is exact.
    - **Overflow.** In every product an exact 0 wins, also over infinity and NaN. So overflow in a
      branch that is switched off does no harm. A 0 that comes from underflow wins as well.

    Parameters
    ----------
    transformer
        The transformer to run.
    temperature
        If given, softmax(score / temperature) replaces the hard maximum. Its limit
        at temperature 0 is average pooling, so every head must pool by ``"average"``.

    Examples
    --------
    >>> from nwlib.circuits import Circuit, Construction
    >>> construction = Construction("average", depth=2)
    >>> circuits = [Circuit.parse("(x + 4) * 2"), Circuit.parse("x * x")]
    >>> module = TransformerModule(construction.transformer)
    >>> x, mask = module.pack([construction.encode(c, {"x": 3}) for c in circuits])
    >>> results = module.unpack(module(x, mask=mask), mask=mask)
    >>> [construction.decode(c, tokens) for c, tokens in zip(circuits, results)]
    [(14.0,), (9.0,)]
    """

    def __init__(self, transformer: Transformer, *, temperature: float | None = None) -> None:
        super().__init__()
        require_transformer(transformer)
        if temperature is not None:
            temperature = as_number("temperature", temperature)
            if others := sorted(transformer.poolings - {"average"}):
                raise ValueError(
                    f"Softmax can replace only average pooling, but a head pools by {others[0]!r}. "
                    "Leave temperature out, or use the construction 'average'."
                )
        self.transformer = transformer
        self.temperature = temperature

    def pack(
        self,
        sequences: Sequence[Tokens],
        *,
        dtype: torch.dtype = torch.float64,
        device: torch.device | str = "cpu",
    ) -> tuple[Tensor, Tensor]:
        """Turn lists of tokens into x ``[batch, n, d]`` and a mask ``[batch, n]`` of real ones."""
        if dtype not in (torch.float32, torch.float64):
            raise ValueError(f"dtype must be torch.float32 or torch.float64, not {dtype}.")
        if not sequences or isinstance(sequences[0], Mapping):
            raise ValueError("sequences must be a list of lists of tokens. For one, pass [tokens].")
        slots, n = self.transformer.slots, max(map(len, sequences))
        rows = []
        for tokens in sequences:
            require_slots(tokens, slots)
            rows.append([[_float(slot, token[slot]) for slot in slots] for token in tokens])
            rows[-1] += [[0.0] * len(slots)] * (n - len(tokens))
        mask = [[i < len(tokens) for i in range(n)] for tokens in sequences]
        return torch.tensor(rows, dtype=dtype, device=device), torch.tensor(mask, device=device)

    def unpack(self, x: Tensor, *, mask: Tensor | None = None) -> list[list[dict[str, float]]]:
        """Turn x ``[batch, n, d]`` back into lists of tokens, without the padding."""
        slots = self.transformer.slots
        require_shape("x", x, sequences=None, n=None, d=len(slots))
        real = x if mask is None else [rows[keep] for rows, keep in zip(x, mask, strict=True)]
        return [[dict(zip(slots, row, strict=True)) for row in rows.tolist()] for rows in real]

    def forward(self, x: ArrayLike, *, mask: ArrayLike | None = None) -> Tensor:
        """Run every layer on x ``[..., n, d]``, and return the tokens in the same shape.

        `mask` ``[..., n]`` is True for real tokens. Padding may hold anything, and comes back as 0.
        """
        slots = self.transformer.slots
        placement, (x, *masks) = read(x=x) if mask is None else read(x=x, mask=mask)
        require_shape("x", x, batch=True, n=None, d=len(slots))
        if placement.dtype != placement.working_dtype:
            raise TypeError(
                f"x is in {placement.dtype}, which cannot tell gate numbers apart. "
                "Build it in float32 or float64."
            )
        x = placement.to_working(x)
        real = masks[0].to(x.device) if masks else x.new_ones(x.shape[:-1], dtype=torch.bool)
        if real.dtype != torch.bool or real.shape != x.shape[:-1] or not real.any(-1).all():
            raise ValueError(
                f"mask must be boolean, of shape {list(x.shape[:-1])}, and True for at least one "
                f"token of each sequence. It has dtype {real.dtype} and shape {list(real.shape)}."
            )
        x = torch.where(real[..., None], x, 0)
        require_finite("x", x)

        columns = dict(zip(slots, x.unbind(-1), strict=True))
        for layer in self.transformer.layers:
            columns |= self._layer(layer, columns, real)
        result = torch.stack([columns[slot] for slot in slots], dim=-1)
        if not result.isfinite().all():
            raise OverflowError(
                f"The entry {(~result.isfinite()).nonzero()[0].tolist()} of the result overflows "
                f"{result.dtype}. Use smaller values, or Transformer.run, which is exact."
            )
        return deliver(result, placement)

    def _layer(self, layer: Layer, columns: Columns, real: Tensor) -> Columns:
        inputs, over = {QUERY: columns}, _floats(columns)
        for name, head in layer.heads.items():
            scores = torch.where(real[..., None, :], _scores(head, columns, over), -math.inf)
            if self.temperature is None:
                weights = scores == scores.amax(-1, keepdim=True)  # [batch, n, n]
            else:
                weights = ((scores - scores.amax(-1, keepdim=True)) / self.temperature).exp()
            inputs[name] = {s: _pool(head.pooling, weights, columns[s]) for s in head.reads}
        written = zip(layer.writes, apply(layer.activation, inputs, over), strict=True)
        return {slot: torch.where(real, column, 0) for slot, column in written}


def _float(slot: str, value: Any) -> float:
    try:
        return float(value)
    except (OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"A token's slot {slot!r} does not fit in a float: {error}.") from None


def _scores(head: Head, columns: Columns, over: Semiring) -> Tensor:
    """The score of every query for every key, ``[batch, n, n]``."""
    x = {slot: column[..., :, None] for slot, column in columns.items()}
    y = {slot: column[..., None, :] for slot, column in columns.items()}
    if isinstance(head.score, DotProduct):
        # Entry by entry, since a GPU may round the factors of a matrix product to fewer digits.
        q, k = _project(head.score.query, x), _project(head.score.key, y)
        queries, keys = ([reduce(operator.add, terms) for terms in side] for side in (q, k))
        scores = reduce(operator.add, map(torch.mul, queries, keys))
        sizes = [_largest(a, -2) * _largest(b, -1) for a, b in zip(q, k, strict=True)]
        size = reduce(operator.add, sizes)  # bounds every partial sum
    else:
        (scores,) = apply(head.score, {QUERY: x, KEY: y}, over)
        compared = [scores, *(columns[slot] for slot in compared_slots(head))]
        size = torch.stack([values.abs().max() for values in compared])
    limit = 2 / torch.finfo(scores.dtype).eps  # from here on, whole numbers have gaps
    if not (size < limit).all():
        raise ValueError(
            f"A score reaches {size.max().item():.3g}, but {scores.dtype} tells whole numbers "
            f"apart only up to {limit:.3g}. Use smaller gate numbers and fan-ins, a wider dtype, "
            "or Transformer.run, which is exact."
        )
    shape = next(iter(columns.values())).shape
    return scores.expand(*shape, shape[-1])


def _project(matrix: Projection, token: Columns) -> list[list[Tensor]]:
    """The terms of each coordinate of x W, where x is `token`."""
    return [[float(weight) * token[slot] for slot, weight in column.items()] for column in matrix]


def _largest(terms: list[Tensor], dim: int) -> Tensor:
    return reduce(operator.add, map(torch.abs, terms)).amax(dim, keepdim=True)


def _pool(pooling: str, weights: Tensor, column: Tensor) -> Tensor:
    """Pool `column` ``[batch, n]`` over the keys that `weights` ``[batch, n, n]`` marks."""
    values = column[..., None, :]
    if pooling == "average":
        return torch.where(weights != 0, weights * values, 0).sum(-1) / weights.sum(-1)
    if pooling == "product":
        factors = torch.where(weights, values, 1)
        return _zero_wins(factors.prod(-1), (factors == 0).any(-1))
    n = column.shape[-1]
    position = torch.arange(n, device=column.device)
    if pooling == "leftmost":
        return column.gather(-1, torch.where(weights, position, n).amin(-1))
    return column.gather(-1, torch.where(weights, position, -1).amax(-1))


def _floats(columns: Columns) -> Semiring:
    like = next(iter(columns.values()))
    return Semiring(
        "floating-point",
        add=operator.add,
        mul=_multiply,
        constant=lambda value: like.new_full((), float(value)),
        sign=lambda value: torch.where(value.isnan(), value, value.sign()),  # torch's gives 0
    )


def _multiply(a: Tensor, b: Tensor) -> Tensor:
    return _zero_wins(a * b, (a == 0) | (b == 0))


def _zero_wins(product: Tensor, has_zero: Tensor) -> Tensor:
    return torch.where(has_zero & product.isnan(), 0, product)
