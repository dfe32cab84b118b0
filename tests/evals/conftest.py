import pytest


@pytest.fixture(autouse=True)
def _jobs_run_inside_the_test(no_job_heartbeat):
    pass
