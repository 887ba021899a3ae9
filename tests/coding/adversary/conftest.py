import pytest

from support.hooks import claude, home, judge, repo
from support.reviewer import decided

__all__ = ["claude", "home", "judge", "repo"]


@pytest.fixture(autouse=True)
def no_job_raises(isolated_environment):
    """A job that raises looks, to the host, like one that found nothing."""
    yield
    assert "check_error" not in decided("reviewer")
