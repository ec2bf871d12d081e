r"""Scale a kernel to given marginals, by sweeps while they are fast and then by Newton's method.

The unknown v holds the logarithms of the column factors. The row factors follow from it, so that
the rows always have their mass. The column sums are right where v maximises the concave function

    dual(v) = sum_j b_j v_j - sum_i a_i log sum_j kernel_ij b_j exp(v_j),

whose gradient is b minus the column sums. A sweep adds log(b / column sums) to v.
"""

import torch
from torch import Tensor

from nwlib.transport._hessian import SMALL, dot, solve_hessian, times

REACH = 50.0  # the longest step in v, and how far v may go before the kernel is rebuilt
FLOOR = -300.0  # smaller exponents change no sum, and exp is slow when it underflows


class Scaling:
    """A batch of plans a_i b_j exp(log_kernel_ij + v_j) / z_i on their way to the marginals.

    It overwrites `log_kernel`, whose rows must have maxima near 0. Whatever it adds to a row or a
    column of that is recorded in `row_shift` and `column_shift`.
    """

    v: Tensor  # [batch, m]

    def __init__(self, log_kernel: Tensor, a: Tensor, b: Tensor, *, shallow: bool) -> None:
        self.a, self.b = a, b
        self.row_shift, self.column_shift = torch.zeros_like(a), torch.zeros_like(b)
        # A `shallow` kernel stays above the floor, so its logarithm need not be kept.
        self.log_kernel = None if shallow else log_kernel
        self.kernel = log_kernel.exp_() if shallow else log_kernel.clamp(min=FLOOR).exp_()
        self.rough: Tensor | None = None  # the kernel in float32, once it has been needed
        self.steps = 0
        self._move_to(torch.zeros_like(b))

    def balance(self, tol: Tensor, max_steps: int) -> None:
        """Step until each problem's L1 error is within its `tol`, or `steps` is `max_steps`."""
        caution = torch.full_like(self.error, 0.1)
        self.sweep_while_fast(tol, max_steps, stragglers=len(tol) // 4)
        while self.steps < max_steps and (self.error > tol).any():
            self.steps += 1
            if self.v.abs().max() > REACH:
                self.rebuild()
            if (active := self.error > tol).any():
                length = self._search(self._newton_direction(active, caution, tol))
                caution = torch.where(length == 1, caution / 4, caution * 4).clamp(1e-6, 1e3)
            if (self.error > tol).any():
                self._move_to(self.v + self._sweep())

    def sweep_while_fast(self, tol: Tensor, max_steps: int, *, stragglers: int) -> None:
        """Sweep until progress is slow, or at most `stragglers` of the batch are not done."""
        slow = 0.8 if self.b.shape[1] <= SMALL else 0.6  # a factorisation costs many sweeps
        stretch, sweep = torch.ones_like(self.error), self._sweep()
        while self.steps < max_steps and int((active := self.error > tol).sum()) > stragglers:
            self.steps += 1
            before, previous = float((self.error * active).sum()), sweep
            self._move_to(self.v.addcmul(stretch, sweep))
            after = float((self.error * active).sum())
            if after > slow * before or float(self.v.abs().max()) > REACH:
                return
            # A sweep falls short. The change since the last one tells by how much.
            sweep, weighted = self._sweep(), self.b * previous
            size, change = dot(weighted, previous), dot(weighted, previous - sweep)
            stretch = (stretch * size / change).nan_to_num_(posinf=1).clamp_(1, 2)

    def _sweep(self) -> Tensor:
        """Return the change in v that gives each column its mass, before the rows react."""
        return (self.b / self.columns).log_().nan_to_num_().clamp_(-REACH, REACH)  # 0 if empty

    def finish(self) -> None:
        """Give every column its exact mass, also one too light to show in the error.

        That moves the error to the rows, and cannot increase it.
        """
        self.v = self.v + self._sweep()
        self.weights = self.b * self.v.exp()

    def to_plan(self) -> Tensor:
        """Scale the kernel in place, and return it."""
        return self.kernel.mul_((self.a / self.z)[:, :, None]).mul_(self.weights[:, None, :])

    def rebuild(self, power: Tensor | None = None) -> None:
        """Move v into the kernel, and raise that to a `power` [batch, 1], which divides epsilon."""
        if self.log_kernel is None:
            self.log_kernel = self.kernel.log()
        self.log_kernel += self.v[:, None, :]
        peak = self.log_kernel.amax(dim=2)
        self.log_kernel -= peak[:, :, None]
        self.row_shift -= peak
        self.column_shift += self.v
        if power is not None:
            self.log_kernel *= power[:, :, None]
            self.row_shift *= power
            self.column_shift *= power
        torch.clamp(self.log_kernel, min=FLOOR, out=self.kernel).exp_()
        self.rough = None
        self._move_to(torch.zeros_like(self.v))

    def _move_to(self, v: Tensor, z: Tensor | None = None) -> None:
        self.v, self.weights = v, self.b * v.exp()
        self.z = times(self.kernel, self.weights) if z is None else z
        self.columns = self.weights * times(self.kernel.mT, self.a / self.z)
        self.error = (self.columns - self.b).abs().sum(dim=1, keepdim=True)

    def _newton_direction(self, active: Tensor, caution: Tensor, tol: Tensor) -> Tensor:
        # The damping vanishes with the error, so the last steps are Newton's own.
        which = slice(None) if active.all() else active[:, 0].nonzero()[:, 0]
        direction = torch.zeros_like(self.v)
        accuracy = torch.maximum(self.error * 3, 0.5 * tol / self.error).clamp(max=0.1)[which]
        # A direction may be rough, since the step along it is judged in full precision.
        rough = self.b.shape[1] > SMALL and accuracy.min() > 1e-4 and self.v.abs().max() < 10
        if rough and self.rough is None:
            self.rough = self.kernel.float().clamp_(min=1e-18)  # subnormal products are slow
        direction[which] = solve_hessian(
            self.kernel[which],
            (self.a.sqrt() / self.z)[which],
            self.weights[which],
            self.columns[which],
            (self.b - self.columns)[which],
            damping=(caution * self.error).clamp(min=1e-12)[which],
            accuracy=accuracy,
            rough=self.rough[which] if rough and self.rough is not None else None,
        )
        return direction * (REACH / direction.abs().amax(dim=1, keepdim=True)).clamp(max=1)

    def _search(self, direction: Tensor) -> Tensor:
        """Halve the step until the dual rises by a fair share of what its slope promises."""
        slope = dot(self.b - self.columns, direction)
        length = torch.ones_like(slope)
        while True:
            step = length * direction
            z = times(self.kernel, self.b * (self.v + step).exp())
            gain = dot(self.b, step) - dot(self.a, (z / self.z).log())
            poor = gain < 0.1 * length * slope - 1e-14  # the last term allows for rounding
            if not (poor & (length > 1e-9)).any():
                self._move_to(self.v + step, z)
                return length
            length = torch.where(poor, length / 2, length)
