import pytest

from assay.sql.warehouse import Warehouse
from tests.support.warehouses import ENGINES, warehouse_url


@pytest.fixture(scope="session", params=ENGINES)
def shop_url(request):
    with warehouse_url(request.param) as url:
        yield url


@pytest.fixture(scope="session")
def shop(shop_url):
    with Warehouse(shop_url) as warehouse:
        yield warehouse
