"""Why something was not judged."""

from enum import StrEnum


class Reason(StrEnum):
    """The reason code of an unjudged outcome."""

    NO_JUDGE = "no_judge"
    NOT_ASKED = "not_asked"
    TOO_LARGE = "too_large"
    HIDDEN_EVIDENCE = "hidden_evidence"
    UNKNOWN_LANGUAGE = "unknown_language"
    UNREADABLE = "unreadable"
    CHECK_ERROR = "check_error"

    TIMEOUT = "timeout"
    NETWORK = "network"
    AUTH = "auth"
    FIREWALL = "firewall"
    RATE_LIMIT = "rate_limit"
    OVERLOADED = "overloaded"
    SERVER_ERROR = "server_error"
    BAD_REQUEST = "bad_request"
    MALFORMED_RESPONSE = "malformed_response"
    INVALID_ANSWER = "invalid_answer"
    JUDGE_ERROR = "judge_error"
    CIRCUIT_OPEN = "circuit_open"
    SHED = "shed"


class Unjudged(Exception):
    """Raised by a check that cannot tell, so that its outcome does not read as a pass."""

    def __init__(self, reason: Reason) -> None:
        super().__init__(reason)
        self.reason = Reason(reason)
