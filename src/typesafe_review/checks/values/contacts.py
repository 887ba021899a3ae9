"""Email addresses, links and street addresses."""

import re
from collections.abc import Iterator

from ..language import word_set
from .evidence import Evidence, fold, squash, words_of
from .identifiers import is_spelled_in
from .reply import Kind, Reply, Value

_ENDING = r"(?:com|org|net|gov|edu|io|co|ai|app|dev|info|uk|ca|au|de|eu|us|example|test|health)\b"
_DOT = r"(?:\.| dot )"
_EMAIL = re.compile(
    r"(?<![\w.+-])([\w.+-]{1,64})@([\w-]+)(?:\.[\w-]+)+"
    rf"|\b((?:\w+ (?:dot|underscore) ){{0,3}}\w+) at ([\w-]+)(?: dot \w+){{0,2}} dot {_ENDING}"
    r"(?! slash)"
)
_LINK = re.compile(
    r"https?://[^\s<>\"')\]*`\0]+"
    rf"|(?<![\w.-])(?:[\w-]{{1,63}}{_DOT}){{1,5}}{_ENDING}(?:(?:/| slash )[\w#?=&%.-]+)*"
)
_MAIL_CUE = re.compile(r"e-?mail|write|sent|send|address")
STREETS = (
    "street|st|avenue|ave|road|rd|boulevard|blvd|lane|ln|drive|dr|way|court|ct|place|pl|circle"
    "|square|terrace|parkway|pkwy|highway|hwy|plaza|crescent|close|row|trail"
)
_ADDRESS = re.compile(
    rf"(?<![\w$£€.:,-])((?:\d{{1,2}} (?=\d)){{0,3}}\d{{1,6}}[a-z]?),? "
    rf"((?:(?!\d+ )[\w'.]+ ){{1,4}}?)(?:{STREETS})\b"
)
_OFTEN_SHORTENED = word_set(
    "north south east west northwest northeast southwest southeast n s e w saint st mount"
)


def invented(reply: Reply, evidence: Evidence) -> Iterator[Value]:
    spoken = " dot " in reply.lower
    if spoken or "@" in reply.lower:
        emails = [m for m in reply.find(_EMAIL) if m[1] or _MAIL_CUE.search(reply.before(m.end(3)))]
        for match in reply.hide(emails):
            if not _knows_email(match, evidence):
                yield Value(Kind.EMAIL, *match.span())
    if spoken or re.search(r"\w\.[a-z]{2}|://", reply.lower):
        for match in reply.take(_LINK):
            if not _knows_link(match[0], evidence):
                yield Value(Kind.LINK, *match.span())
    if reply.has_digits:
        for match in reply.hide([m for m in reply.find(_ADDRESS) if _is_address(m, reply)]):
            if not _knows_address(match, evidence):
                yield Value(Kind.ADDRESS, *match.span())


def _knows_email(match: re.Match[str], evidence: Evidence) -> bool:
    if evidence.written.holds(match[0]):
        return True
    mailbox = re.sub(r" (?:dot|underscore) ", "", match[1] or match[3])
    domain = match[2] or match[4]
    if is_spelled_in(squash(mailbox + domain), evidence):
        return True
    # A user may give the two halves apart, or correct one of them.
    said = squash(fold(" ".join(m.text for m in evidence.messages[:6] if m.role == "user")))
    return squash(domain) in said and is_spelled_in(squash(mailbox), evidence)


def _knows_link(link: str, evidence: Evidence) -> bool:
    link = fold(link).replace(" dot ", ".").replace(" slash ", "/")
    link = re.sub(r"^(?:https?://)?(?:www\.)?", "", link).rstrip("./,;:!?")
    if evidence.written.holds(link) or is_spelled_in(squash(link), evidence):
        return True
    # A link may be a known pattern with a known id filled in.
    host, *steps = re.split(r"[/?#&=]+", link)
    return evidence.written.holds(host) and all(
        any(evidence.written.holds(mark + step) for mark in "/?#&")
        or (("{" in evidence.written.text or not step.isalpha()) and _is_value(step, evidence))
        for step in steps
    )


def _is_value(step: str, evidence: Evidence) -> bool:
    if step.isalpha():
        return evidence.written.holds(f': "{step}"')
    return evidence.written.holds(squash(step), squash)


def _is_address(match: re.Match[str], reply: Reply) -> bool:
    if re.match(r"[ap]\.?m\b", match[2]):
        return False
    is_introduced = reply.before(match.start()).endswith((" at ", " is "))
    if is_introduced and match[0].endswith((" street", " avenue")):
        return True
    street = reply.text[match.start(2) : match.end()].split()
    return all(not word[0].islower() for word in street[:-1])


def _knows_address(match: re.Match[str], evidence: Evidence) -> bool:
    street = [word for word in words_of(fold(match[2])) if word not in _OFTEN_SHORTENED]
    number = squash(match[1])  # "twelve forty" has come apart in digits
    return all(
        any(word in source.words for source in evidence.sources())
        or (word[0].isdigit() and evidence.mentions(word.rstrip("stndrh")))
        for word in street
    ) and (
        evidence.mentions(number)
        or is_spelled_in(number + "".join(words_of(match[2])[:1]), evidence)
    )
