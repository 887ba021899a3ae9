"""Names of people, businesses, venues and works."""

import re
from collections.abc import Iterator

from .evidence import Evidence, fold, squash, words_of
from .identifiers import is_spelled_in
from .reply import Kind, Reply, Value
from .vocabulary import BUSINESSES, NOT_NAMES

_WORD = r"[A-ZÀ-ÖØ-Þ][\w'&-]*"
_TITLE = r"(?:Dr|Mr|Mrs|Ms|Prof|St)\. "
_NAME = re.compile(
    rf"(?<![\w'-])(?:{_TITLE})?{_WORD}(?:(?:(?<= [A-Z])\.)? (?:(?:of|the|de|la|del|van|von|&|a|vs\.?) ){{0,2}}{_WORD}){{0,9}}"
)
_PERSON = re.compile(r"(?:dr|mr|mrs|ms|prof|doctor|nurse|professor|officer)\b\.? ")
_INTRODUCED = re.compile(
    r"\b(?:called|named|titled|by|with|(?:how|what) about|starring|name is|ask for|album|song|movie"
    r"|film|(?:technician|driver|agent|doctor|stylist|manager|advis[eo]r|courier|carrier|provider"
    r"|engineer|dentist|contact|rep|representative|host|instructor|plumber)(?: is| will be|,)?)"
    r"(?: the)?[ :*\"']+$"
)
_PLACED = re.compile(r"\b(?:in|to|from|near|of|via|through|around|across|between|and|under|into) $")
_OPENS = re.compile(r"(?:^|[.!?:\n|—]|\s-|\d\))[\s*_\"'#>•(\-]*$")
_IS_LABEL = re.compile(
    r"[*_ ]*(?::|>|→)|[*\"' ]+(?:tab|button|page|section|menu|screen|link|option)\b"
)
_ON_SCREEN = re.compile(
    r"(?:\b(?:tap|click|select|choose|press|open|go to|head to|under|hit|toggle|enable|turn on)(?: on)?(?: the)?|>|→)[ *\"']+$"
)


def invented(reply: Reply, evidence: Evidence) -> Iterator[Value]:
    for match in _NAME.finditer(reply.text):
        start, end = match.span()
        name = fold(match[0])
        words = [
            w
            for w in words_of(re.sub(r"'\w{1,2}\b", "", name))
            if w not in NOT_NAMES and len(w) > 2 and w.isalpha()
        ]
        if not words or not reply.is_unread(start, start + 1):
            continue
        if (kind := _kind(match, name, reply)) is None:
            continue
        if (
            _OPENS.search(reply.before(start, 12))
            and kind is Kind.NAME
            and name.startswith(words[0])
            and len(name.split()) > 2
        ):
            words = words[1:] or words
        if not all(_knows(word, evidence) for word in words) and not _is_short_for(
            match, reply, evidence
        ):
            yield Value(kind, start, end)


def _kind(match: re.Match[str], name: str, reply: Reply) -> Kind | None:
    """None when the capitals may have another cause, or the name be common knowledge."""
    if _PERSON.match(name):
        return Kind.PERSON
    before, words = reply.before(match.start()), name.split()
    opens = _OPENS.search(before)
    if (opens and len(words) == 1) or match[0].isupper():
        return None
    if _IS_LABEL.match(reply.after(match.end())) or _ON_SCREEN.search(before):
        return None
    if _INTRODUCED.search(before) or (len(words) > 1 and not BUSINESSES.isdisjoint(words)):
        return Kind.NAME
    if len(words) == 1 or _PLACED.search(before):
        return None
    if opens and not re.match(r" [a-z]", reply.text[match.end() : match.end() + 2]):
        return None  # a heading
    if opens and words[0] in NOT_NAMES and len(words) == 2:
        return None
    return Kind.NAME


def _knows(word: str, evidence: Evidence) -> bool:
    """Allows for another ending, and for a name that is spelled out or run together."""
    written = evidence.written
    return (
        word in written.words
        or (len(word) > 4 and written.holds(word[: max(5, len(word) - 3)]))
        or word.removesuffix("s") in written.words
        or (len(word) > 3 and is_spelled_in(word, evidence))
    )


def _is_short_for(match: re.Match[str], reply: Reply, evidence: Evidence) -> bool:
    """Whether the evidence has the name as initials or a code: "UA", "Heathrow (LHR)"."""
    if code := re.match(r"[ *]*\(([a-z]{2,5})\)", reply.after(match.end())):
        return evidence.mentions(code[1])
    initials = squash("".join(word[0] for word in match[0].split() if word[0].isupper()).lower())
    codes = evidence.index(_codes)
    if len(initials) > 1 and any(
        code.startswith(initials[:3]) or (initials.startswith(code)) for code in codes
    ):
        return True
    return (
        bool(codes)
        and bool(re.search(r"\bAir(?:port|lines?|ways)?\b|International", match[0]))
        and not evidence.mentions("airport", "airlines")
    )


def _codes(evidence: Evidence) -> set[str]:
    texts = (*evidence.records, *evidence.arguments, *(m.text for m in evidence.messages))
    return {
        code.lower() for text in texts for code in re.findall(r"\b[A-Z]{2,4}(?![A-Za-z])", text)
    } - {"am", "pm", "usd", "ok", "id"}
