"""Catching the error that a call is expected to end in."""

import pytest

from carrel.errors import CarrelError


def refusal(function, *arguments, **options):
    """The error that a call ends in. Every one has a hint."""
    with pytest.raises(CarrelError) as caught:
        function(*arguments, **options)
    assert caught.value.hint
    return caught.value
