"""Compare numbers, in whatever container they come."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from nwlib._answers.errors import WrongAnswer, require_attempt

if TYPE_CHECKING:
    from torch import Tensor


def as_numbers(
    answer: object, *, shape: Sequence[int | None] | None = None, what: str = "Your answer"
) -> Tensor:
    """Return a copy of `answer` in float64 on the CPU, or fail if it is not finite real numbers.

    Parameters
    ----------
    answer : object
        A tensor, an array, a number of any kind, or nested lists of these.
    shape : sequence of int or None, optional
        The shape that it must have. An entry None admits any length.
    what : str
        The subject of a failure's message.

    Examples
    --------
    >>> import torch
    >>> as_numbers([torch.tensor(1), 0.5], shape=[None])
    tensor([1.0000, 0.5000], dtype=torch.float64)
    """
    import torch

    require_attempt(answer, what)
    if answer is None:
        raise WrongAnswer(f"{what} is None. Is a `return` missing?")
    try:
        values = torch.from_numpy(np.array(_floats(answer), dtype=np.float64))
    except (TypeError, ValueError) as error:
        raise WrongAnswer(f"{what} is not an array of real numbers: {error}") from None
    if shape is not None and (
        len(shape) != values.ndim
        or any(size not in (None, got) for size, got in zip(shape, values.shape, strict=True))
    ):
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        raise WrongAnswer(f"{what} has the shape {list(values.shape)}, not [{wanted}].")
    if not values.isfinite().all():
        raise WrongAnswer(
            f"{what} holds NaN or infinity. Look for 0/0, or an exponential that is out of range."
        )
    return values


def _floats(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple | range):
        return [_floats(entry) for entry in value]
    require_attempt(value, "A part of your answer")
    if isinstance(value, str | bytes):
        raise TypeError("it holds text")
    return float(value)


def assert_close(
    answer: object,
    expected: object,
    *,
    mistakes: Mapping[str, object] | None = None,
    tolerance: float = 1e-4,
    what: str = "Your answer",
    secret: bool = False,
) -> None:
    """Fail unless `answer` has the shape and the values of `expected`.

    Parameters
    ----------
    answer, expected : object
        Anything that :func:`as_numbers` takes.
    mistakes : mapping, optional
        For each hint, the wrong value that earns it.
    tolerance : float
        The error allowed in each entry, as a share of the largest expected entry, or of 1 if all
        are zero. The default admits work in float32.
    what : str
        The subject of a failure's message.
    secret : bool
        Keep `expected` out of that message, where it is itself the answer to the question.

    Examples
    --------
    >>> try:
    ...     assert_close(6, 2, mistakes={"Divide by the number of points.": 6})
    ... except AssertionError as error:
    ...     print(error)
    Your answer is 6, not 2. Divide by the number of points.
    """
    target = as_numbers(expected, what="The test's expected value")
    values = as_numbers(answer, shape=target.shape, what=what)

    def matches(other: Tensor) -> bool:
        scale = float(other.abs().max()) if other.any() else 1.0
        return other.shape == values.shape and bool(
            ((values - other).abs() <= tolerance * scale).all()
        )

    if not matches(target):
        hints = [hint for hint, value in (mistakes or {}).items() if matches(as_numbers(value))]
        right = "which is not right" if secret else f"not {_show(target)}"
        raise WrongAnswer(f"{what} is {_show(values)}, {right}.", hints)


def _show(values: Tensor) -> str:
    return np.array2string(
        values.numpy(), threshold=12, separator=", ", formatter={"all": "{:.6g}".format}
    ).replace("\n", "")
