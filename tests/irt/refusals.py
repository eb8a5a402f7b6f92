"""What a call is refused with."""

import pytest

from scalebank import irt


def refusal(function, /, *arguments, **options):
    with pytest.raises(irt.Refusal) as caught:
        function(*arguments, **options)
    return caught.value
