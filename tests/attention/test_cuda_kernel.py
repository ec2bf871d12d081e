"""Inputs on which CUDA's fused kernel crashes or is wrong, and which must never reach it as given.

The conditions are those of `mem_eff_attention/kernel_forward.h` in torch 2.13.
"""

import pytest
import torch

from nwlib.attention import attend
from nwlib.attention._fast import fused
from tests.attention.helpers import formula, normal
from tests.devices import DEVICES
from tools.accelerator import Accelerator

# The shapes of q and of k, which is also v's, and the first of the eight features that are used.
CASES = {
    "ordinary": ((3, 5, 8), (3, 6, 8), 0),
    "a long batch": ((2**16, 2, 8), (2**16, 3, 8), 0),
    "a long batch of two axes": ((2**8, 2**8, 1, 2, 8), (3, 8), 0),
    "a view that starts at an odd place": ((3, 5, 12), (3, 6, 12), 1),
    "a view with odd rows": ((3, 5, 9), (3, 6, 9), 0),
    "shared keys and one query": ((70, 1, 8), (6, 8), 0),
    "shared keys and one query left over": ((3, 65, 8), (1, 6, 8), 0),
}
EVERY_CASE = pytest.mark.parametrize("case", CASES)
RESTRICTIONS = pytest.mark.parametrize("restriction", ["mask", "mass"])


def run(head, case, restriction, device, dtype=torch.float32):
    """The means, with gradients and without, and the gradients of q, k and v."""
    of_q, of_k, first = CASES[case]
    leaves = [t.to(dtype).to(device).requires_grad_() for t in normal(of_q, of_k, of_k)]
    q, k, v = (leaf[..., first : first + 8] for leaf in leaves)
    given = torch.arange(1.0, of_k[-2] + 1)
    if restriction == "mask":
        given = torch.ones(of_q[-2], of_k[-2], dtype=torch.bool).tril(1)
    given = given.view(*[1] * (len(of_q) - 2), *given.shape).to(device)
    with torch.no_grad():  # the kernel then takes another path
        plain = head(q, k, v, **{restriction: given})
    means = head(q, k, v, **{restriction: given})
    shifted = torch.cat([means.new_ones(1), means.flatten()])  # its gradient is a view too
    results = plain, means, *torch.autograd.grad(shifted.sin().sum(), leaves)
    return [result.detach().cpu().double() for result in results]


def assert_right(found, case, restriction):
    expected = run(formula, case, restriction, "cpu", torch.float64)
    for ours, right in zip(found, expected, strict=True):
        torch.testing.assert_close(ours, right, rtol=0, atol=1e-4 * right.abs().max().item())


def require_aligned(tensor):
    assert tensor.storage_offset() % 4 == 0
    assert all(stride % 4 == 0 for stride in tensor.stride()[:-1])


@EVERY_CASE
@RESTRICTIONS
def test_the_kernel_gets_only_what_it_can_do(case, restriction, monkeypatch):
    calls = []

    def kernel(q, k, v, mask, **options):
        assert max(q.shape[:2]) < 2**16
        assert not (q.shape[2] % 32 == 1 and k.stride(1) == v.stride(1) == 0)
        for tokens in (q, k, v):
            require_aligned(tokens)
        calls.append(torch.nn.functional.scaled_dot_product_attention(q, k, v, mask, **options))
        if calls[-1].requires_grad:
            calls[-1].register_hook(require_aligned)
        return calls[-1]

    monkeypatch.setattr(fused, "scaled_dot_product_attention", kernel)
    with Accelerator(copies=True) as gpu:
        found = run(attend, case, restriction, gpu.device)
    assert_right(found, case, restriction)
    assert calls or case.startswith(("a long", "shared"))


@EVERY_CASE
@RESTRICTIONS
@pytest.mark.parametrize("device", DEVICES)
def test_on_a_real_device(case, restriction, device):
    assert_right(run(attend, case, restriction, device), case, restriction)
