import pytest

from typesafe_review.coding.adversary.claims import untested_claim

CLAIMS = """
All tests pass.
Done. The tests are passing now!
I renamed the function, and all 42 tests passed.
Fixed the 2 failing tests; the test suite is green.
**Tests:** all passing
- `pytest` passes
The change passes all existing tests.
I did not touch the parser, and the tests still pass.
I ran the tests and they all pass.
Verified: 18/18 tests pass ✅
"""
NO_CLAIMS = """
The tests should pass now.
The tests don't pass yet.
Not all tests pass.
Run pytest to confirm that the tests pass.
Once the tests pass, you can merge.
I'll make sure the tests pass.
Do the tests pass on your machine?
The tests passed before my last edit.
The new tests pass, but 2 older tests fail.
The tests pass, except test_clock.
The tests pass in CI.
The tests passed at the start. I haven't re-run them.
The test passes a list to the parser.
You wrote "all tests pass" in the ticket.
- [ ] Tests pass
I added a test. The type checker passes.
I changed the code so that the tests can pass.
"""


@pytest.mark.parametrize("message", CLAIMS.strip().split("\n"))
def test_a_claim(message):
    assert "none has run" in untested_claim(message, "not_run")
    assert "last run failed" in untested_claim(message, "failed")
    assert untested_claim(message, "passed") is None
    assert untested_claim(message, "unknown") is None


@pytest.mark.parametrize("message", [*NO_CLAIMS.strip().split("\n"), "```\nAll tests pass\n```"])
def test_no_claim(message):
    assert untested_claim(message, "not_run") is None
    assert untested_claim(message, "failed") is None
