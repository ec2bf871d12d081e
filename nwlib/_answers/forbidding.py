"""Notice an answer that calls the very function which it was to be."""

import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any

from nwlib._answers.errors import WrongAnswer

_OWN = "nwlib._answers."  # the comparisons, which a test may call inside the block


@contextmanager
def forbid(*modules: str, functions: Sequence[str] = ()) -> Iterator[None]:
    """Fail if the block calls code that the student was asked to write.

    The calls themselves are watched, so an alias, a late import or an ``except`` changes nothing.
    It does not notice copied source, and it is no defence against code that sets out to disable it.

    Parameters
    ----------
    *modules : str
        Modules written in Python, each with all its submodules.
    functions : sequence of str
        Bare names of library functions, such as ``"scaled_dot_product_attention"``. A function of
        the same name in the notebook itself is allowed.

    Examples
    --------
    >>> from statistics import mean as mine
    >>> try:
    ...     with forbid("statistics"):
    ...         average = mine([1, 2])
    ... except AssertionError as error:
    ...     print(error)
    Your answer calls statistics.mean. This question asks you to write it yourself.
    """
    from torch.overrides import TorchFunctionMode

    if isinstance(functions, str):
        raise TypeError(f"functions must be a list of names. Write functions=[{functions!r}].")
    prefixes = tuple(f"{module}." for module in modules)
    calls: list[str] = []
    imports = 0  # in progress; what a module does while it loads is not the student's call

    def watch(frame: FrameType, event: str, argument: Any) -> None:
        nonlocal imports
        if frame.f_code.co_name == "_find_and_load":
            imports += (event == "call") - (event == "return")
        if imports:
            return
        if event == "call":
            module, name = frame.f_globals.get("__name__"), frame.f_code.co_name
        elif event == "c_call":
            module, name = getattr(argument, "__module__", None), argument.__name__
        else:
            return
        named = name in functions or f"{module}.".startswith(prefixes)
        if named and module not in ("__main__", None) and not f"{module}".startswith(_OWN):
            calls.append(f"{module}.{name}")

    class WatchTorch(TorchFunctionMode):
        """Sees compiled functions of torch that are called through `partial` or `torch.ops`."""

        def __torch_function__(
            self, func: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            name = getattr(func, "__name__", "").partition(".")[0]
            if name in functions:
                calls.append(f"torch's {name}")
            return func(*args, **(kwargs or {}))

    before, before_in_threads = sys.getprofile(), threading.getprofile()
    try:
        threading.setprofile(watch)
        sys.setprofile(watch)
        with WatchTorch():
            yield
    finally:
        sys.setprofile(before)
        threading.setprofile(before_in_threads)
    if calls:
        raise WrongAnswer(
            f"Your answer calls {calls[0]}. This question asks you to write it yourself."
        )
