"""JSON over HTTP, without the I/O: request bodies, and what each response means."""

import json
import math
import time
from collections.abc import Mapping
from typing import Any

from ..core.answers import label
from ..core.reasons import Reason
from ..core.wire import to_json
from .base import JudgeError
from .endpoint import MAX_RESPONSE_BYTES, Response

_TOO_LONG = (b"max_tokens_exceeded", b"context_length_exceeded", b"exceed_context_size")
_BY_STATUS = {
    401: Reason.AUTH,
    402: Reason.AUTH,
    403: Reason.AUTH,
    407: Reason.AUTH,
    408: Reason.TIMEOUT,
    413: Reason.TOO_LARGE,
    429: Reason.RATE_LIMIT,
    503: Reason.OVERLOADED,
    529: Reason.OVERLOADED,
}


def encode(request: object) -> bytes:
    """A request body."""
    try:
        return to_json(request)
    except (TypeError, ValueError, RecursionError):
        raise JudgeError(Reason.UNREADABLE) from None


def decode(response: Response) -> dict[str, Any]:
    """The JSON object in a successful response, with the request id under "id"."""
    request_id = label(response.headers.get("x-typesafe-request-id"))
    if not 200 <= response.status < 300:
        raise JudgeError(
            _reason(response),
            status=response.status,
            retry_after=_retry_after(response.headers),
            request_id=request_id,
        )
    try:
        payload = json.loads(response.body) if len(response.body) <= MAX_RESPONSE_BYTES else None
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        raise JudgeError(Reason.MALFORMED_RESPONSE, status=response.status, request_id=request_id)
    return payload | {"id": request_id} if request_id else payload


def _reason(response: Response) -> Reason:
    status, headers, body = response
    # The firewall objects to what the state holds, and answers with a page.
    if status == 403 and ("html" in headers.get("content-type", "") or body.lstrip()[:1] == b"<"):
        return Reason.FIREWALL
    if status in (400, 422) and any(sign in body for sign in _TOO_LONG):
        return Reason.TOO_LARGE
    return _BY_STATUS.get(status, Reason.SERVER_ERROR if status >= 500 else Reason.BAD_REQUEST)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if hint := headers.get(name):
            try:
                seconds = float(hint) / per_second
            except ValueError:
                seconds = _seconds_until(hint)
            if 0 <= seconds < math.inf:
                return seconds
    return None


def _seconds_until(http_date: str) -> float:
    from email.utils import parsedate_to_datetime

    try:
        return parsedate_to_datetime(http_date).timestamp() - time.time()
    except (ValueError, OverflowError):
        return math.nan
