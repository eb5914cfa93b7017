"""A helper for tests of bad input."""

import pytest

from linux_support import planned
from mlagents_bench.errors import BadInput


def refusal_of(study, **options):
    """Plans a study that must be refused, and returns the error. Its `place` and `key` say what was wrong."""
    with pytest.raises(BadInput) as raised:
        planned(study, **options)
    assert raised.value.status == 2
    assert "\nFix: " in str(raised.value)
    return raised.value
