import pytest
from pydantic import TypeAdapter, ValidationError

from workers.probe.protocol import describe


@pytest.mark.parametrize(
    ("error", "text"), [(AssertionError(), "AssertionError"), (ValueError("too big\nmore"), "ValueError: too big")]
)
def test_an_error_is_described_in_one_line(error, text):
    assert describe(error) == text


def test_a_validation_error_comes_without_its_input_and_link():
    with pytest.raises(ValidationError) as raised:
        TypeAdapter(int).validate_python(None)
    assert describe(raised.value) == "ValidationError: Input should be a valid integer"
