import pytest

from assay.screens.tags import cell


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (91551.8499999999, "91551.85"),
        (1234567890123.45, "1234567890123.45"),
        (9007199254740992.0, "9007199254740992"),
        (2**70, "1180591620717411303424"),
        (0.000012345, "1.2345e-05"),
    ],
)
def test_a_number_keeps_its_digits_and_loses_the_noise_of_a_sum(value, shown):
    assert cell(value) == shown
