import logging

import pytest


@pytest.fixture(autouse=True)
def no_swallowed_errors(request, caplog):
    """The adapter logs its own faults and carries on, so a test must look for them."""
    yield
    logged = [
        record.getMessage()
        for record in caplog.get_records("call")
        if record.levelno >= logging.ERROR
        or any(sign in record.getMessage() for sign in ("could not be", "background work"))
    ]
    assert not logged or "logs_errors" in request.fixturenames, logged


@pytest.fixture
def logs_errors(caplog):
    """For a test that expects such records."""
    return caplog
