import pytest
from django.template.loader import get_template

from assay.web.tags import cell
from tests.support.services import ROOT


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


def test_every_template_compiles():
    """One that is included only now and then would otherwise break only then."""
    folder = ROOT / "templates"
    assert [get_template(str(path.relative_to(folder))) for path in folder.rglob("*.html")]
