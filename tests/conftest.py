import os

import pytest
from hypothesis import HealthCheck, settings

from llm_service.cache.server import provide_cache
from llm_service.settings import CacheSettings
from tests.helpers.browser import chromium
from tests.helpers.fake_server import FakeServer

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

# Ray is started on purpose, by the product's loopback-only code, or not at all.
os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"
for name in ("RAY_ADDRESS", "ELLM_API_KEY", "ELLM_REDIS_PASSWORD"):
    os.environ.pop(name, None)
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ.setdefault("OMP_NUM_THREADS", "1")  # two tests run at a time


def pytest_terminal_summary(terminalreporter):
    """What tests measured on the way. No test judges a time."""
    for report in terminalreporter.getreports("passed"):
        for name, value in report.user_properties:
            terminalreporter.write_line(f"{name}: {value}")


@pytest.fixture
def llm_server():
    with FakeServer() as server:
        yield server


@pytest.fixture
def browser():
    with chromium() as driver:
        yield driver


@pytest.fixture
def redis_address(tmp_path):
    with provide_cache(CacheSettings(dir=str(tmp_path / "cache"))) as address:
        assert address.location.startswith("unix://"), "these tests need redis-server on PATH"
        yield address
