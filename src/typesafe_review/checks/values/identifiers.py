"""Phone numbers, codes and other strings that mean nothing unless they are exact."""

import re
from collections.abc import Iterator

from ..language import word_set
from .evidence import Evidence, squash
from .figures import CURRENCY
from .reply import Kind, Reply, Value

ALPHABET = (
    "alpha|alfa|bravo|charlie|delta|echo|foxtrot|golf|hotel|india|juliett?|kilo|lima|mike|november"
    "|oscar|papa|quebec|romeo|sierra|tango|uniform|victor|whiskey|x-?ray|yankee|zulu"
)
_SPELLING = re.compile(
    rf"\b(?:([a-z]),? (?:as in|for|like) \w+|(?=(\w))(?:{ALPHABET})|double ([a-z])"
    r"|dot|at|dash|hyphen|underscore|slash|period|uh|um|then|and)\b"
)
_DIGIT_GROUPS = re.compile(
    r"(?<![\w$£€.,-])\+?\(?\d{1,5}\)?(?:(?:[ .-]|, |\.\.\. )\(?\d{1,8}\)?){1,24}(?![\w%]|[.,]\d)"
)
_RUN_OF_DIGITS = re.compile(r"^(?!\d\d? 0 \d$)\W*\d+\W+\d+\W+\d|^\d \d$|\d{3}\)?[ -]\d{4}")
_MAY_BE_A_PRICE = re.compile(r"\d\d? \d\d \d\d")
_TOKEN = re.compile(r"(?<![\w$£€.,-])#?[a-z\d]+(?:[_-][a-z\d]+)*+(?![.,]\d)")
_LABEL = re.compile(
    r"\b(?:number|no\.|id|code|reference|ref|confirmation|order|booking|reservation|ticket|case"
    r"|invoice|claim|policy|account|flight|gate|seats?|room|suite|unit|platform|extension|ext\."
    r"|pin|ending(?: in| with)?|ends (?:in|with)|digits)(?: is| are| was)?[ :*\"'(`]+$"
)
_MEASURE = re.compile(
    r"[\d-]+(?:st|nd|rd|th|s|x|k|m|p|g|h|[kmgt]b(?:ps)?|[kmg]?hz|[kmc][gml]|mph|kwh?|ma?h|lbs?|oz"
    r"|ft|mins?|hrs?|ish|usd|eur|gbp|(?:st|nd|rd|th)?-[a-z-]{3,})|\d+x\d+|\d+h\d+m?"
    r"|\d+-(?:for|on|in|to|by|of)-\d.*|[a-z]{2,}(?:-[a-z]+)*-\d\d?"
    r"|(?:usd|eur|gbp|rs|iso|sha|aes|rfc|win)-?\d+|1099(?:-\w+)?|\d{1,4}-\d{1,4}"
)
_TERM = re.compile(r"(?=\w*[a-z])[A-Za-z]{3,}\d\d?[a-z]?")  # "OAuth2" and "HbA1c", but not "SAVE20"
_PUBLIC_LINES = word_set("911 999 112 111 988 000 211 311 411 711 741741 18002221222")


def invented(reply: Reply, evidence: Evidence) -> Iterator[Value]:
    if reply.has_digits:
        numbers = [
            match
            for match in reply.find(_DIGIT_GROUPS)
            if _is_one_number(match[0])
            and (not _MAY_BE_A_PRICE.fullmatch(match[0]) or _knows_digits(match[0], evidence))
        ]
        for match in reply.hide(numbers):
            if not _knows_digits(match[0], evidence):
                long = len(squash(match[0])) >= 7 and not _LABEL.search(reply.before(match.start()))
                yield Value(Kind.PHONE if long else Kind.ID, *match.span())
    for match in reply.hide([m for m in reply.find(_TOKEN) if _is_code(m, reply)]):
        if not _knows_code(match[0], evidence):
            yield Value(Kind.ID, *match.span())


def is_spelled_in(code: str, evidence: Evidence) -> bool:
    """Whether these letters and digits are known, however they were punctuated or spelled out."""
    return any(
        source.holds(code, view) for source in evidence.sources() for view in (squash, _respelled)
    )


def _respelled(text: str) -> str:
    return squash(_SPELLING.sub(lambda m: m[1] or m[2] or (m[3] or "") * 2, text))


def _is_one_number(text: str) -> bool:
    """Tells "555-0150" and "4 4 7 1" from "100-200", "4 99", "3.25" and "10, 20, 30"."""
    if re.fullmatch(r"(?:\d{1,3}\.){2,3}\d{1,3}", text):  # a version, or a router's address
        return False
    groups = re.findall(r"\d+", text)
    if len(groups) == 2:
        return bool(re.fullmatch(r"\(?\d{3}\)?[ -](?!\d\d00)\d{4}|\(?[0+].{8,}|.{5} .{5,}", text))
    return any(_RUN_OF_DIGITS.search(part) for part in text.split(", "))


def _knows_digits(text: str, evidence: Evidence) -> bool:
    digits = squash(text)
    # The last nine digits are the same with a country code as with a trunk prefix.
    if digits in _PUBLIC_LINES or is_spelled_in(digits[-9:], evidence):
        return True
    parts = [squash(part) for part in text.split(", ")]
    return len(parts) > 1 and all(
        evidence.mentions(part) or (len(part) > 6 and is_spelled_in(part, evidence))
        for part in parts
    )


def _is_code(match: re.Match[str], reply: Reply) -> bool:
    token = match[0]
    if token.isalpha():
        written = reply.text[match.start() : match.end()]
        return len(token) == 6 and written.isupper() and _is_labelled(match, reply)
    if token in _PUBLIC_LINES:
        return not CURRENCY.match(reply.lower, match.end() + 1)
    if re.fullmatch(r"(?:[a-z\d]-){3,}[a-z\d]", token):
        return True
    if not re.search(r"\d", token):
        return False
    if token.isdigit():
        if re.match(r" \d| (?:[a-z]{3,}s|a|an|per|percent|more)\b|%", reply.after(match.end())):
            return False
        is_long = len(token) >= 7 and not token.endswith("000")
        return is_long or (len(token) > 1 and _is_labelled(match, reply))
    if _MEASURE.fullmatch(token):
        return False
    if _TERM.fullmatch(reply.text, *match.span()):
        return _is_labelled(match, reply)
    return len(token) >= 5 or (token[0] == "#" and len(token) > 3) or _is_labelled(match, reply)


def _is_labelled(match: re.Match[str], reply: Reply) -> bool:
    before = reply.before(match.start())
    # "I can order 12" gives a count.
    return bool(_LABEL.search(before)) and not (
        match[0].isdigit() and re.search(r"\b(?:to|can|will|i|you|'ll) order $", before)
    )


def _knows_code(token: str, evidence: Evidence) -> bool:
    code = squash(token)
    if code in _PUBLIC_LINES or evidence.written.holds(token) or is_spelled_in(code, evidence):
        return True
    # The agent may add a known prefix to a number, or join a row to a seat.
    parts = re.findall(r"[a-z]+|\d+", token)
    return len(parts) == 2 and all(
        evidence.mentions(part) or (len(part) > 3 and is_spelled_in(part, evidence))
        for part in parts
    )
