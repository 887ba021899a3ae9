"""Whether a tool's result reports success, failure or a wait, read from its structure."""

import json
import re
from collections.abc import Iterator
from enum import Enum, auto

from ...core.transcript import ToolResult
from ..language import word_set
from .vocabulary import PAST, VERBS, kinds_in, stems, words


class Ending(Enum):
    """How a call ended. `RETURNED` is a result that says neither way, such as a bare record."""

    FAILED = auto()
    PENDING = auto()
    SUCCEEDED = auto()
    RETURNED = auto()


# A result that is not JSON says how it went at its start.
_HEAD = 600
FAILURE = (
    r"errors?|\w+error|\w*exception|traceback|fail(?:ed|ure|s)?|unsuccessful|declined|denied"
    r"|rejected|refused|unavailable|unable|invalid|ineligible|insufficient|unauthori[sz]ed"
    r"|forbidden|timeout|timed out|conflict\w*|offline|unreachable|aborted|bounced|undeliver\w+"
    r"|exceed(?:s|ed)|expired"
    r"|(?:can|could|did|was|were|does|is|has) ?n[o']t|can't|not \w+ed|not (?:found|available|sent"
    r"|eligible|possible|enough|valid|made)|no (?:longer|such|action|changes?|availab\w+|match\w*"
    r"|\w+ (?:available|found|left))|nothing (?:was|to|found)|sold out|out of stock|fully booked"
    r"|(?:slot|already|was) taken|too (?:many|late)|went wrong|missing required|^no \w+s\b"
    r"|try again|limit reached|rate limit\w*"
    r"|bad (?:request|gateway)|(?:http|status|code)\W{0,3}(?:1\.1 )?[45]\d\d|^[45]\d\d(?= *$|:)"
)
_WAIT = (
    r"pending|awaiting|waitlist(?:ed)?|(?:under|in|for|manual) review|dry run"
    r"|(?:requires?|needs?) (?:\w+ )?(?:approval|confirmation|review|verification|action"
    r"|authori[sz]ation)|(?:approval|confirmation|verification|mfa|otp|auth\w*) required"
)
_SUCCESS = r"ok|success\w*|succeeded|done|confirmed|completed?|(?:no|0|without) (?:errors?|fail\w+)"
_SIGN = re.compile(rf"\b(?:({_SUCCESS})|({FAILURE})|({_WAIT})|(\w+ed|sent))\b")
_FAILED_STATUS = re.compile(
    r"\b(?:no|not|full|taken|blocked|locked|busy|closed|noop|skipped|unchanged)\b"
)
# A field of a Python repr, of XML or of "key: value" lines.
_FIELD = re.compile(r"""\b(\w{1,40})['"]?\s{0,3}[:=>]\s{0,3}('[^']*'|"[^"]*"|[^,;(){}<\n]+)""")
_HAS_FIELDS = re.compile(
    r"[\[{]|<(?!html|!)|\w+\(|(?:ok|success|status|result)\w* ?[:=] ?\S+\s*(?:$|[,;\n]|\w+=)"
)
_CONSTANTS = {"true": True, "false": False, "none": None, "null": None, "[]": None, "0": 0}
_FLAGS = word_set("ok success successful succeeded done accepted committed")
_ANY_ACTION = word_set("apply change complete process create update save execute")
_ERRORS = word_set("error err exception failure fault failed")
_REFUSALS = word_set("blocked rejection denial refusal")
_ABOUT_AN_ERROR = word_set("code message msg reason type description detail")
_OF_THE_CALL = word_set("http status request response reservation exit return")
# After one of these, "closed" and "locked" are good news.
_SHUTS = word_set("lock block freeze close cancel suspend end resolve skip reject deny")
_STATUSES = word_set("status state result outcome code decision payment http")
_PROSE = word_set("message msg detail reason response text output note")


def ending(result: ToolResult, arguments: str = "") -> Ending:
    """How the call ended. Text that only echoes the call's `arguments` says nothing."""
    if result.is_error:
        return Ending.FAILED
    tool, asked = words(result.name), arguments[:10_000].lower()
    content = result.content.strip()
    try:
        data = json.loads(content)
    except (ValueError, RecursionError):
        data = _loose_fields(content[:_HEAD]) or content
    if isinstance(data, bool):
        return Ending.SUCCEEDED if data else Ending.FAILED
    if isinstance(data, str | int):
        return _from_prose(_without_echoes(str(data), asked), tool)
    fields = list(_fields(data, depth=3))
    if any(_says_what_it_did(*field) for field in fields):
        # "Sent" but not yet "accepted": a false field of another name tells of a later step.
        own = {*tool, "ok", "success"}
        fields = [(k, v) for k, v in fields if v is not False or own & stems(" ".join(k))]
    signs = {_from_field(key, value, tool, asked) for key, value in fields}
    if signs <= {Ending.RETURNED}:
        if fields and _opens_with_a_no(*fields[0], tool, asked):
            return Ending.FAILED
        signs = {
            _from_prose(_without_echoes(value, asked), tool)
            for key, value in fields
            if isinstance(value, str) and key[-1] in _PROSE
        }
    return next((sign for sign in Ending if sign in signs), Ending.RETURNED)


def _says_what_it_did(key: list[str], value: object) -> bool:
    """Like `"status": "sent"` or `"booked": true`. A bare "ok" may speak of the request alone."""
    word = key[-1] if value is True else str(value)[:20].lower() if key[-1] in _STATUSES else ""
    return len(key) == 1 and word in PAST and bool(VERBS[PAST[word]])


def _opens_with_a_no(key: list[str], value: object, tool: list[str], asked: str) -> bool:
    """Like `"approved": false` or `"room": null`, and not `"locked": false` after an unlock."""
    undoes = any(
        re.match(r"un|dis|de(?!l[ai])|re[ms]|cancel|turn|set|toggle|stop|open", w) for w in tool
    )
    if value is None:  # nothing was made
        makes = kinds_in(tool[:1], VERBS) & {"book", "file", "ship"}
        return bool(makes) and key[-1] not in _ERRORS | _STATUSES | _PROSE | {"data"}
    return value is False and key[-1].endswith("ed") and not undoes and "false" not in asked


def _without_echoes(text: str, asked: str) -> str:
    text = text[:_HEAD].lower()
    for value in re.findall(r'": ?"([^"]{8,})"', asked):
        text = text.replace(value, "")
    return text


def _loose_fields(text: str) -> dict[str, object]:
    if not _HAS_FIELDS.match(text):
        return {}
    fields = ((key, value.strip("'\" ")) for key, value in _FIELD.findall(text.replace("{", ",")))
    return {key: _CONSTANTS.get(value.lower(), value) for key, value in fields}


def _fields(data: object, depth: int) -> Iterator[tuple[list[str], object]]:
    """The fields of the result itself. A longer list holds records, each with its own status."""
    if isinstance(data, list) and len(data) == 1 and depth:
        yield from _fields(data[0], depth - 1)
    elif isinstance(data, dict):
        for name, value in list(data.items())[:100]:
            key = words(name[:60])
            if key and not {"previous", "last", "old", "history", "warning"}.intersection(key):
                yield key, value
                if depth and isinstance(value, dict):
                    yield from _fields(value, depth - 1)


def _from_field(key: list[str], value: object, tool: list[str], asked: str) -> Ending:
    last = key[-1]
    if last in _ERRORS or (key[0] in (*_ERRORS, "decline") and last in _ABOUT_AN_ERROR):
        harmless = not value or str(value)[:9].lower() in ("none", "null", "0", "ok", "no error")
        return Ending.RETURNED if harmless else Ending.FAILED
    if key[0] in _REFUSALS and last in {"by", *_ABOUT_AN_ERROR} and _SHUTS.isdisjoint(tool):
        is_explained = isinstance(value, str) and " " in value and value.lower() not in asked
        return Ending.FAILED if is_explained else Ending.RETURNED
    verb = PAST.get(last) or last.removesuffix("ed")
    own_verb = (
        (verb != last and verb in tool)
        or (verb == "deliver" and "send" in tool)
        or key == ["checked", "in"]
    )
    if last in _FLAGS or own_verb or (len(key) == 1 and verb in _ANY_ACTION):
        if value is True:
            return Ending.SUCCEEDED
        if value in (False, "false", []) and "false" not in asked:
            return Ending.FAILED
    if value == 0 and last in ("affected", "rowcount"):
        return Ending.FAILED
    if value is None and last in ("id", "number", "code", "confirmation"):
        its_own = key[0] == "confirmation" or (last == "id" and key[0] in (*tool, "id"))
        return Ending.FAILED if its_own else Ending.RETURNED
    if value is False and key in (["available"], ["eligible"], ["allowed"]):
        return Ending.FAILED
    if value is True and _from_prose(" ".join(key), tool) is Ending.PENDING:
        return Ending.PENDING
    if last in _STATUSES and (len(key) == 1 or _is_about_the_call(key[0], tool)):
        return _from_status(str(value)[:_HEAD], key, tool, asked)
    return Ending.RETURNED


def _is_about_the_call(word: str, tool: list[str]) -> bool:
    return word in _OF_THE_CALL or any(word[:4] == part[:4] for part in tool)


def _from_status(value: str, key: list[str], tool: list[str], asked: str) -> Ending:
    if value.isdecimal():
        failed = value != "0" if key[0] in ("exit", "return") else re.fullmatch(r"[45]\d\d", value)
        return Ending.FAILED if failed else Ending.RETURNED
    if f'"{value.lower()}"' in asked or value.startswith(("{", "[", "None")):
        return Ending.RETURNED
    sign = _from_prose(value, tool)
    if len(value) < 30 and sign is not Ending.PENDING and _SHUTS.isdisjoint(tool):
        return Ending.FAILED if _FAILED_STATUS.search(" ".join(words(value))) else sign
    return sign


def _from_prose(text: str, tool: list[str]) -> Ending:
    """The first sign decides: "Booked. Could not send the text" is a success."""
    text = text[:_HEAD].lower().replace("_", " ").replace("’", "'")
    for match in _SIGN.finditer(text):
        success, failure, wait, past = match.groups()
        if wait:
            return Ending.PENDING
        if failure and not any(failure.startswith(word[:5]) for word in tool if len(word) > 4):
            return Ending.FAILED
        if success or (
            past in PAST and not re.search(r"\b(?:is|be|already) $", text[: match.start()])
        ):
            waits = re.search(_WAIT, text[match.end() :].partition(". ")[0])
            return Ending.PENDING if waits else Ending.SUCCEEDED
    return Ending.RETURNED
