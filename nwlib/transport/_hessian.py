r"""The one linear system that Newton's method and the gradient both solve.

Multiply column j of a plan by exp(v_j), then scale each row back to its old sum. To first order
the column sums change by H v, where, with the plan's own row and column sums,

    H = diag(columns) - plan^T diag(1 / rows) plan.

H is the Laplacian of a graph on the columns. It is singular along constant v, and nearly singular
when the plan nearly falls into blocks. So every solve adds `damping * diag(columns)` to it.
"""

import torch
from torch import Tensor

SMALL = 100  # up to this many columns, a Cholesky factorisation beats conjugate gradients
CPU_CHUNK = 2**16  # numbers in the kernels that a CPU factorises at once


class NeedsFloat64(ArithmeticError):
    """The system is too nearly singular for single precision."""


def times(matrix: Tensor, vector: Tensor) -> Tensor:
    """Multiply matrices [batch, n, m] by vectors [batch, m]."""
    if len(matrix) == 1:
        return (matrix[0] @ vector[0])[None]
    return (vector[:, None, :] @ matrix.mT)[:, 0]


def dot(x: Tensor, y: Tensor) -> Tensor:
    """Multiply vectors [batch, m] by vectors [batch, m], giving [batch, 1]."""
    return (x * y).sum(dim=1, keepdim=True)


def divide(x: Tensor, mass: Tensor) -> Tensor:
    """Return x / mass, and 0 where the mass is 0."""
    return torch.where(mass > 0, x / mass, 0)


def solve_hessian(
    kernel: Tensor,
    left: Tensor,
    right: Tensor,
    columns: Tensor,
    target: Tensor,
    *,
    damping: Tensor,
    accuracy: Tensor,
    rough: Tensor | None = None,
) -> Tensor:
    """Solve (H + damping * diag(columns)) v = target, with v = 0 on the empty columns.

    The matrix diag(left) kernel diag(right) must be the plan with each row divided by the square
    root of its sum. `damping` and the relative `accuracy` have shape [batch, 1]. Conjugate
    gradients spend their time reading the kernel, so they try a `rough` copy of it first.
    """
    # In the unknown sqrt(columns) * v the matrix is (1 + damping) I - S^T S, with |S| = 1.
    scale = divide(torch.ones_like(columns), columns.sqrt())
    system = kernel, left, right * scale, 1 + damping, target * scale
    single = kernel.dtype == torch.float32
    iterate = single or kernel.shape[2] > SMALL
    solution = None if rough is None else _conjugate_gradients(rough, *system[1:], accuracy)
    if solution is None and iterate:
        solution = _conjugate_gradients(*system, accuracy)
    if solution is None and single:
        raise NeedsFloat64
    return scale * (_factorise_in_chunks(*system) if solution is None else solution)


def _factorise_in_chunks(kernel: Tensor, *rest: Tensor) -> Tensor:
    # Small temporaries stay in the cache, and reuse memory that large ones would ask for afresh.
    size = max(16, CPU_CHUNK // kernel[0].numel()) if kernel.is_cpu else len(kernel)
    chunks = zip(*(tensor.split(size) for tensor in (kernel, *rest)), strict=True)
    return torch.cat([_factorise(*chunk) for chunk in chunks])


def _factorise(
    kernel: Tensor, left: Tensor, right: Tensor, diagonal: Tensor, target: Tensor
) -> Tensor:
    # The floor is far below rounding, and keeps out subnormal numbers, which are very slow.
    s = (kernel * left[:, :, None]).mul_(right[:, None, :]).clamp_(min=1e-60)
    matrix = (s.mT @ s).neg_()
    matrix.diagonal(dim1=1, dim2=2).add_(diagonal)
    lower = torch.linalg.cholesky(matrix)
    half = torch.linalg.solve_triangular(lower, target[:, :, None], upper=False)
    return torch.linalg.solve_triangular(lower.mT, half, upper=True)[:, :, 0]


def _conjugate_gradients(
    kernel: Tensor, left: Tensor, right: Tensor, diagonal: Tensor, target: Tensor, accuracy: Tensor
) -> Tensor | None:
    """Return None once this has taken about as long as a factorisation would."""
    solution, residual, direction = torch.zeros_like(target), target, target
    size = dot(residual, residual)
    goal, left_squared = accuracy**2 * size, left * left
    for _ in range(30 + kernel.shape[2] // 8):
        inner = left_squared * times(kernel, (right * direction).to(kernel.dtype))
        image = diagonal * direction - right * times(kernel.mT, inner.to(kernel.dtype))
        length = divide(size * (size > goal), dot(direction, image))
        solution, residual = solution.addcmul(length, direction), residual.addcmul(-length, image)
        previous, size = size, dot(residual, residual)
        if (size <= goal).all():
            # One Jacobi step more repairs the light columns, which the norm hardly sees.
            return solution + residual / diagonal
        direction = residual.addcmul(divide(size, previous), direction)
    return None
