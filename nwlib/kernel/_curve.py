"""The leave-one-out error along a line of bandwidths, for many bandwidths at little cost."""

import math
from dataclasses import dataclass
from functools import reduce

import torch
from torch import Tensor

from nwlib.kernel._blocks import Tally, split
from nwlib.kernel._weights import COMPACT, compact_kernel, differences, exp2_, leave_out

CACHE = 2**22  # the largest n^2 for which the distances are kept between calls
NEGLIGIBLE = 60  # a weight below 2^-60 of the largest in its row changes no digit of float64


@dataclass(frozen=True)
class Problem:
    """The data whose bandwidth is sought. Each point is also a query."""

    queries: Tensor  # [n, d]
    x: Tensor  # [n, d]
    y: Tensor  # [n, p]
    kernel: str

    def gaps(self, rows: Tensor, h: Tensor, columns: list[int]) -> Tensor:
        """Return the sum g over some columns, [rows, n], of which the kernel is a function.

        It is the squared distance for a compact kernel. The others have weight 2^-g.
        """
        queries, x, h = self.queries[rows][:, columns], self.x[:, columns], h[columns]
        if self.kernel == "dot":
            return (queries / h / -math.log(2)) @ (x / h).T
        unit = h if self.kernel in COMPACT else h * math.sqrt(2 * math.log(2))
        return reduce(Tensor.add_, differences(queries, x).div_(unit).square_().unbind(dim=2))

    def search_range(self, h: Tensor, columns: list[int]) -> tuple[float, float]:
        """Return the multiples of h[columns] beyond which there is nothing new to find."""
        smallest, largest, loneliest = math.inf, 0.0, 0.0
        for rows in split(torch.arange(len(self.x), device=h.device), 4 * self.x.numel()):
            gaps = self.gaps(rows, h, columns)
            if self.kernel == "dot":  # a distance is least, and zero, from a point to itself
                gaps -= gaps.amin(dim=1, keepdim=True)
            widest = gaps.amax().item()
            if not widest < 1e300:
                raise ValueError("x spans too many orders of magnitude. Drop its far outliers.")
            largest = max(largest, widest)
            if self.kernel in COMPACT:
                loneliest = max(loneliest, leave_out(gaps, rows, math.inf).amin(1).max().item())
            smallest = min(smallest, torch.threshold_(gaps, 1e-280, math.inf).amin().item())
        unit = {"gaussian": 2 * math.log(2), "dot": math.log(2)}.get(self.kernel, 1)
        low = max(math.sqrt(smallest * unit) / 32, math.sqrt(loneliest) * (1 + 1e-6))
        return low, math.sqrt(largest * unit) * 10


class ErrorCurve:
    """The error as a function of t, when h[columns] is multiplied by t and the rest is fixed.

    The gaps are then fixed + varying / t^2, so two tables serve for every t. When t is small, a
    block of neighbouring rows has few points in reach, and the other points are skipped.
    """

    def __init__(self, problem: Problem, h: Tensor, columns: list[int], tally: Tally) -> None:
        self.problem, self.h, self.columns, self.tally = problem, h, columns, tally
        self.others = [column for column in range(len(h)) if column not in columns]
        self.blocks = split(problem.x[:, columns[0]].argsort(), 2 * problem.x.numel())
        # One table serves every block and every t: it stays in the cache, and fresh memory is slow.
        self.scratch = h.new_empty(len(problem.x) * len(self.blocks[0]))
        small = len(problem.x) ** 2 <= CACHE
        self.cache = [self._prepare(rows) for rows in self.blocks] if small else None

    def __call__(self, factors: list[float]) -> list[float]:
        """Return the error at each factor t. It is infinite if a point has no neighbour."""
        kernel = self.problem.kernel
        squares = self.h.new_tensor(factors).square()
        # The gap beyond which a point has no weight. Fixed gaps can make any point the closest.
        reach = 1.001 if kernel in COMPACT else math.inf if self.others else NEGLIGIBLE
        totals = torch.zeros_like(squares)
        for fixed, varying, closest, values, truth in self.cache or map(self._prepare, self.blocks):
            counts = torch.searchsorted(closest, reach * squares, right=True).tolist()
            scratch = self.scratch[: varying.numel()].view_as(varying)
            sums = values.new_empty(len(factors), len(values), truth.shape[1])  # [t, p + 1, rows]
            for t, count, out in zip(factors, counts, sums, strict=True):
                scores = torch.mul(varying[:count], -1 / t**2, out=scratch[:count])  # minus gaps
                if self.others:
                    scores += fixed[:count]
                if kernel in COMPACT:
                    heights = compact_kernel(scores.neg_(), kernel)
                else:
                    heights = exp2_(scores.sub_(scores.amax(dim=0)) if self.others else scores)
                torch.mm(values[:, :count], heights, out=out)
            totals += (sums[:, :-1] / sums[:, -1:] - truth).square().sum(dim=(1, 2))
            self.tally.add(truth.shape[1])
        return (totals / self.problem.y.numel()).nan_to_num(math.inf).tolist()

    def _prepare(self, rows: Tensor) -> tuple[Tensor, ...]:
        """Return a block's tables [n, rows], with the points sorted by how close they come."""
        y = self.problem.y
        varying = leave_out(self.problem.gaps(rows, self.h, self.columns), rows, math.inf)
        if self.problem.kernel not in COMPACT:
            varying -= varying.amin(dim=1, keepdim=True)  # the largest weight in each row is 1
        closest, order = varying.amin(dim=0).sort()
        fixed = y.new_zeros(1, 1).expand(len(y), len(rows))
        if self.others:
            fixed = -self.problem.gaps(rows, self.h, self.others).T[order]
        values = torch.cat([y[order].T, y.new_ones(1, len(y))])  # the ones add up the weights
        return fixed, varying.T[order], closest, values, y[rows].T
