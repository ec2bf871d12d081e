"""Tokens, and what is known after a layer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from nwlib.circuits._limits import listed

Tokens = Sequence[Mapping[str, Any]]
Column = tuple[Any, ...]
Winners = tuple[tuple[int, ...], ...]


@dataclass(frozen=True, repr=False)
class State:
    """The tokens after a layer, and where its heads looked.

    A value is an ``int`` if it is whole, and otherwise a ``Fraction`` or a SymPy expression.

    Attributes
    ----------
    columns
        For each slot, its value in every token.
    attention
        ``attention[head][i]`` lists the positions, from 0, that the head pooled for
        token i. It is empty before the first layer.
    """

    columns: Mapping[str, Column]
    attention: Mapping[str, Winners]

    @cached_property
    def tokens(self) -> list[dict[str, Any]]:
        """One dictionary for each token. Changing them changes no other state, nor ``columns``."""
        rows = zip(*self.columns.values(), strict=True)
        return [dict(zip(self.columns, row, strict=True)) for row in rows]

    def __repr__(self) -> str:
        n = len(next(iter(self.columns.values())))
        return f"<State of {n} tokens, with attention for {list(self.attention)}>"


def slots_of(tokens: Tokens) -> tuple[str, ...]:
    """The slots of the first token."""
    if not isinstance(tokens, Sequence) or not all(isinstance(t, Mapping) for t in tokens):
        raise TypeError(
            "tokens must be a list of dictionaries, such as [{'v': 1}, {'v': 2}] or a state's "
            f".tokens, but is a {type(tokens).__name__} of something else."
        )
    if not tokens or not tokens[0]:
        raise ValueError("tokens must hold at least one token, with at least one slot.")
    return tuple(tokens[0])


def require_slots(tokens: Tokens, slots: Sequence[str]) -> None:
    """Raise unless every token has just those slots."""
    slots_of(tokens)
    wanted = set(slots)
    for i, token in enumerate(tokens):
        if token.keys() != wanted:
            raise ValueError(
                f"Token {i} (counting from 0) must have the slots {listed(slots)}, "
                f"but differs in {listed(sorted(token.keys() ^ wanted, key=str))}."
            )
