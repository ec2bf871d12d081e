"""Costs whose Sinkhorn plans approximate given couplings, and their queries and keys."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from nwlib._arguments import as_count, as_number, require_shape
from nwlib._inputs import ArrayLike, deliver, read
from nwlib.transport._couplings import require_plan
from nwlib.transport._measures import log_mass, require_all


def cost_for_plan(plan: ArrayLike, *, epsilon: float, mixing: float = 0.0) -> Tensor:
    r"""Return a cost whose Sinkhorn plan is `plan`, mixed with the product of its marginals.

    With a and b the row and column sums of :math:`\pi`, and t the mixing,

    .. math::

        \pi_t = (1 - t) \pi + t \, a \otimes b, \qquad
        c_{ij} = -\varepsilon \log \frac{(\pi_t)_{ij}}{a_i b_j}.

    Then ``sinkhorn(c, a, b, epsilon=epsilon).plan`` is :math:`\pi_t`, and
    :math:`W_1(\pi_t, \pi) = t \, W_1(\pi, a \otimes b)`.

    Parameters
    ----------
    plan : array_like
        ``[..., n, m]``, not negative. It is divided by its total.
    epsilon : float
        The strength of the entropy term that the cost is meant for.
    mixing : float
        From 0 to 1. With 0, a zero of the plan gets the cost +inf. Otherwise the cost is finite.

    Returns
    -------
    Tensor
        ``[..., n, m]``, with 0 in the rows and columns that have no mass.

    Examples
    --------
    >>> cost_for_plan([[0.5, 0.0], [0.0, 0.5]], epsilon=1, mixing=0.1)
    tensor([[-0.6419,  2.3026],
            [ 2.3026, -0.6419]], dtype=torch.float64)
    """
    epsilon, mixing = as_number("epsilon", epsilon), as_number("mixing", mixing, zero_allowed=True)
    if mixing > 1:
        raise ValueError(f"mixing must be between 0 and 1, but is {mixing}.")
    placement, (plan,) = read(plan=plan)
    plan = placement.to_working(plan)
    require_plan("plan", plan)
    total = plan.sum(dim=(-2, -1), keepdim=True)
    require_all("plan", total[..., 0, 0] > 0, "must have a positive total")
    plan = plan / total
    a, b = plan.sum(dim=-1, keepdim=True), plan.sum(dim=-2, keepdim=True)
    density = plan / torch.where(a > 0, a, 1) / torch.where(b > 0, b, 1)
    cost = -epsilon * log_mass((1 - mixing) * density + mixing)
    return deliver(torch.where((a > 0) & (b > 0), cost, 0), placement)


@dataclass(frozen=True, eq=False)
class CostFactors:
    """Queries and keys for a family of costs. :func:`factorise_costs` returns it.

    Attributes
    ----------
    queries : Tensor
        ``[mus, n, rank]``: one vector for each point of each mu, whichever nu it meets.
    keys : Tensor
        ``[nus, m, rank]``: one vector for each point of each nu.
    singular_values : Tensor
        All those of the table, in descending order.
    bound : Tensor
        The first singular value that was left out, or 0. No entry of the cost is off by more.
    """

    queries: Tensor
    keys: Tensor
    singular_values: Tensor
    bound: Tensor

    @property
    def cost(self) -> Tensor:
        """The costs -<Q, K> of all pairs, ``[mus, nus, n, m]``."""
        return -self.queries[:, None] @ self.keys[None].mT


def factorise_costs(costs: ArrayLike, *, rank: int) -> CostFactors:
    r"""Write the costs of all pairs of two lists of measures as inner products of one rank.

    .. math::

        c(\mu, \nu, x, y) \approx -\langle Q(\mu, x), K(\nu, y) \rangle

    The costs form one table, with a row for each :math:`(\mu, x)` and a column for each
    :math:`(\nu, y)`. Its truncated singular value decomposition has the least squared error for
    the rank. A decomposition of each pair would be smaller, but its queries would depend on nu.

    Parameters
    ----------
    costs : array_like
        ``[mus, nus, n, m]``, finite. A coupling system gives this shape for ``mu[:, None], nu``.
    rank : int
        The width of the queries and keys, at most the smaller side of the table.

    Returns
    -------
    CostFactors

    Examples
    --------
    >>> factors = factorise_costs([[[[3.0, 0.0], [0.0, 1.0]]]], rank=1)
    >>> factors.queries.shape, factors.bound
    (torch.Size([1, 2, 1]), tensor(1., dtype=torch.float64))
    """
    placement, (costs,) = read(costs=costs)
    require_shape("costs", costs, mus=None, nus=None, n=None, m=None)
    require_all("costs", costs.abs() < math.inf, "must be finite. In cost_for_plan, use mixing > 0")
    mus, nus, n, m = costs.shape
    table = costs.to(placement.float64_device).double().transpose(1, 2).reshape(mus * n, nus * m)
    rank = as_count("rank", rank)
    if rank > min(table.shape):
        raise ValueError(f"rank must be at most {min(table.shape)} for these costs, but is {rank}.")
    left, values, right = torch.linalg.svd(-table, full_matrices=False)
    root = values[:rank].sqrt()
    queries = (left[:, :rank] * root).reshape(mus, n, rank)
    keys = (right[:rank].T * root).reshape(nus, m, rank)
    bound = values[rank : rank + 1].sum()
    return CostFactors(*(deliver(tensor, placement) for tensor in (queries, keys, values, bound)))
