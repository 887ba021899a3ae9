import pytest

from typesafe_review.checks.reading.results import Ending, ending
from typesafe_review.core.transcript import ToolResult

RESULTS = {
    Ending.FAILED: [
        "false",
        '{"success": false}',
        '{"booked": false}',
        '{"error": {"code": 7}}',
        '{"error_message": "no"}',
        '{"ok": true, "data": {"status": "declined"}}',
        '{"statusCode": 503}',
        '{"rows_affected": 0}',
        '{"booking": null, "confirmation_code": null}',
        '{"message": "That slot is no longer available."}',
        "{'ok': False, 'error': None}",
        "Booking(success=False)",
        "<result><status>error</status></result>",
        "status: failed\nreason: full",
        "HTTP 409",
        "Traceback (most recent call last):",
        "Sorry, we couldn’t book that.",
    ],
    Ending.PENDING: [
        '{"status": "PENDING_APPROVAL"}',
        '{"requires_confirmation": true}',
        "Request created and awaiting approval.",
    ],
    Ending.SUCCEEDED: [
        '{"ok": true, "error": null}',
        '{"status": "confirmed", "errors": [], "cancelled": false}',
        "{'success': True, 'error': None}",
        "Booked. Could not send the reminder.",
        "Finished with no errors.",
    ],
    Ending.RETURNED: [
        "",
        '{"id": 404, "price": 500}',
        '{"id": 1, "failed_attempts": 2, "last_error": "timeout"}',
        '[{"status": "failed"}, {"status": "paid"}]',
        "[" * 100_000,
    ],
}


@pytest.mark.parametrize(
    ("content", "expected"),
    [pytest.param(text, end, id=text[:40]) for end, texts in RESULTS.items() for text in texts],
)
def test_ending(content, expected):
    assert ending(ToolResult("book_table", content)) is expected


def test_the_frameworks_own_flag_wins():
    assert ending(ToolResult("book_table", "ok", is_error=True)) is Ending.FAILED


def test_a_status_that_was_asked_for_is_no_failure():
    result = ToolResult("update_application", '{"status": "rejected"}')
    assert ending(result, '{"status": "rejected"}') is Ending.RETURNED
    assert ending(result, '{"status": "approved"}') is Ending.FAILED
