"""What the test cells of an assignment share with the judges of a chapter's exercises.

A wrong answer raises :class:`WrongAnswer`, an ``AssertionError`` whose message is written for the
student. A notebook shows that message with no traceback.
"""

import torch  # noqa: F401 - at once, so that the grader imports it once for a whole class

from nwlib._answers.errors import WrongAnswer
from nwlib._answers.forbidding import forbid
from nwlib._answers.formulas import assert_equivalent
from nwlib._answers.numbers import as_numbers, assert_close
from nwlib._answers.visible import without_traceback

__all__ = [
    "WrongAnswer",
    "as_numbers",
    "assert_close",
    "assert_equivalent",
    "forbid",
    "without_traceback",
]
