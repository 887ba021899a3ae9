"""Names of people, businesses, venues and works.

Capitals have many causes, so a name needs a second sign: a title, a word such as "Hotel", words
that introduce it, or several capitals in the middle of a sentence.
"""

import re
from collections.abc import Iterator

from .contacts import STREETS
from .evidence import Evidence, fold, squash, words_of
from .identifiers import ALPHABET, is_spelled_in
from .reply import Kind, Reply, Value
from .vocabulary import BUSINESSES, NOT_NAMES, PLACES, TRADE

_WORD = r"[A-ZÀ-ÖØ-Þ][\w'&-]*"
_LINK = r"(?:(?:of|the|de|do|da|la|del|van|von|&|a|vs\.?) ){0,2}"
_NAME = re.compile(
    rf"(?=[A-ZÀ-Þ])(?<![\w'-])(?:(?:Dr|Mr|Mrs|Ms|Prof|St)\. )?{_WORD}"
    rf"(?:(?:(?<= [A-Z])\.)? {_LINK}{_WORD}){{0,9}}"
)
_TITLED = re.compile(r"\b(?:dr|mr|mrs|ms|prof|doctor|nurse|professor|officer|chef|coach)\b\.? ")
_INTRODUCED = re.compile(
    r"\b(?:called|named|titled|by|(?:how|what) about|starring|(?<!my )name is|ask(?: for)?"
    r"|found|ll meet|(?:speak|talk|assigned) (?:to|with)|(?:book you|booked|appointment) with"
    r"|album|song|track|movie|film|book"
    r"|(?:technician|driver|agent|doctor|stylist|manager|advis[eo]r|courier|carrier|provider"
    r"|engineer|dentist|contact|rep|representative|host|instructor|plumber|adjuster|pharmacist"
    r"|vet)(?: is| will be|,)?)(?: the)?[ :*\"']+$"
)
_LED = re.compile(r"\b(?:with|at|from|watch|hear|try|does|is)(?: the)?[ *\"']+$")
_NAMED_FIELD = re.compile(
    r"(?:name|title|airline|merchant|carrier|provider|venue|artist|station|assignee|owner|agent)s?"
    r"\W{1,5}[a-z]"
)
_OPENING = re.compile(r"(?:^|[.!?:\n|—]|\s-|\d\))[\s*_\"'#>•(\[-]*$")
_LABEL = re.compile(
    r"[*_ ]*[:>→]|\]\(|[*\"' ]+(?:tab|button|page|section|menu|screen|link|option|icon|folder)\b"
)
_ON_SCREEN = re.compile(
    r"(?:\b(?:tap|click|select|choose|press|open|(?:go|head|navigate) to|under|hit|toggle|enable"
    r"|turn (?:on|off)|say|reply|type|labell?ed|then)(?: on)?(?: the)?|>|→)[ *\"']+$"
)
_PROPER = re.compile(
    rf"united (?:states|kingdom)|(?:credit|european) union|(?:\b(?:{ALPHABET})\b\W*){{2,}}|'\w\w?\b"
)
_CODE = re.compile(r"[A-Z](?<![A-Za-z].)[A-Z]{1,3}(?![A-Za-z])")
_NO_VOWELS = str.maketrans("", "", "aeiou")
_STREET_WORDS = frozenset(STREETS.split("|"))
_NOT_INITIALS = {"AM", "PM", "USD", "OK", "ID"}
_TRAVEL = re.compile(r"\bair(?:port|lines?|ways)?\b|international")


def invented(reply: Reply, evidence: Evidence) -> Iterator[Value]:
    for match in _NAME.finditer(reply.text):
        name = fold(match[0])
        words = words_of(_PROPER.sub(" ", name))
        own = [word for word in words if len(word) > 2 and word.isalpha() and word not in NOT_NAMES]
        if not own or not reply.is_unread(match.start(), match.start() + 1):
            continue
        if not (kind := _kind(match, name, own, reply, evidence)):
            continue
        if len(words) > 2 and own[0] == words[0] and _OPENING.search(reply.before(match.start())):
            own = own[1:] or own  # any word has a capital at the start of a sentence
        is_known = all(_is_known(word, evidence) for word in own)
        if not (is_known or _is_shortened(name, evidence) or _is_coded(match, reply, evidence)):
            yield Value(kind, *match.span())


def _kind(
    match: re.Match[str], name: str, own: list[str], reply: Reply, evidence: Evidence
) -> Kind | None:
    if _TITLED.search(name):
        return Kind.PERSON
    before, words = reply.before(match.start()), name.split()
    opens = _OPENING.search(before)
    if match[0].isupper() or (opens and len(words) == 1) or before.endswith(" as in "):
        return None
    if _LABEL.match(reply.lower, match.end()) or _ON_SCREEN.search(before):
        return None
    if len(words) > 1 and not BUSINESSES.isdisjoint(words):
        return Kind.NAME
    if words[0] in PLACES or words[-1] in PLACES:
        return None
    if _INTRODUCED.search(before):
        return Kind.NAME
    # What is left may be a product, a feature or a law, unless it stands for a name in a result.
    if not TRADE.isdisjoint(words_of(name)[-1:]) or not evidence.looked_up.index(
        _NAMED_FIELD.search
    ):
        return None
    if _LED.search(before):
        return Kind.NAME
    if len(words) == 1 or sum(_is_known(word, evidence) for word in own) > len(own) // 2:
        return None
    is_heading = not re.match(r"[*]* [a-z]", reply.text[match.end() : match.end() + 4])
    if opens and (is_heading or (len(words) == 2 and words[0] in NOT_NAMES)):
        return None
    return Kind.NAME


def _is_known(word: str, evidence: Evidence) -> bool:
    """Allows for another ending, and for a name that was spelled out or run together."""
    written = evidence.written
    return (
        word in written.words
        or word in _STREET_WORDS  # which a record shortens
        or word.removesuffix("s") in written.words
        or (len(word) > 4 and written.holds(word[: max(5, len(word) - 3)]))
        or (len(word) > 3 and is_spelled_in(word, evidence))
    )


def _is_shortened(name: str, evidence: Evidence) -> bool:
    """As on a bank statement: "WHOLEFDS"."""
    consonants = _consonants(name)
    return len(consonants) > 4 and evidence.looked_up.holds(consonants, _consonants)


def _consonants(text: str) -> str:
    return squash(text).translate(_NO_VOWELS)


def _is_coded(match: re.Match[str], reply: Reply, evidence: Evidence) -> bool:
    """Whether the evidence has the name as initials or a code: "UA", "Heathrow (LHR)"."""
    codes = evidence.index(_codes)
    around = reply.text[max(0, match.start() - 8) : match.end() + 8]
    if not codes.isdisjoint(re.findall(r"[A-Z]{3}(?=\)| \()", around)):
        return True
    initials = "".join(word[0] for word in match[0].split() if word[0].isupper())
    if len(initials) > 1 and any(initials.startswith(code[: len(initials)]) for code in codes):
        return True
    # Results that name no airport or airline use codes, which the agent spells out from memory.
    is_travel = _TRAVEL.search(fold(match[0])) or (
        evidence.mentions("flight", "flights")
        and not _INTRODUCED.search(reply.before(match.start()))
    )
    spelled_out = evidence.looked_up.index(_TRAVEL.search)
    return bool(is_travel and not spelled_out and any(len(code) == 3 for code in codes))


def _codes(evidence: Evidence) -> set[str]:
    texts = (*evidence.records, *evidence.arguments, *(m.text for m in evidence.messages))
    return {code for text in texts for code in _CODE.findall(text)} - _NOT_INITIALS
