import os

import pytest
from hypothesis import HealthCheck, settings

from llm_service.cache.server import provide_cache
from llm_service.settings import CacheSettings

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


@pytest.fixture
def redis_address(tmp_path):
    with provide_cache(CacheSettings(dir=str(tmp_path / "cache"))) as address:
        assert address.location.startswith("unix://"), "these tests need redis-server on PATH"
        yield address
