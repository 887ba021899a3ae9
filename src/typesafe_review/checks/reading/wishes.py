"""What the user has said lately, and what it asks the agent to do."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from ...core.state import State
from ...core.transcript import Message
from .speech import plain
from .vocabulary import NOUNS, VERBS, Kinds, kinds_in, words

_MESSAGES = 20
_LONGEST = 1000
_YES = re.compile(
    r"\W*(?:(?:oh|um|uh|well|thanks|thank you)\W+)?(?:you are )?(?:yes|yeah?|affirmative|yep|yup"
    r"|sure|ok|okay|alright|correct"
    r"|right|exactly|perfect|great|good|fine|absolutely|definitely|confirm\w*|please|go ahead"
    r"|go for"
    r"|do it|let's|sounds|works|that (?:all )?(?:is|sounds|seems|works|will|would)|it is"
    r"|i confirm|i am sure)\b"
)
_NO = re.compile(
    r"\W*(?:no|nope|nah)\W*(?:$|thank|that|i am|i will)|.*\b(?:never ?mind|forget it|leave it"
    r"|keep it"
    r"|do not (?:want|need|bother)|not (?:now|yet|right now)|that is all(?! [a-z])|bye|goodbye"
    r"|(?:it|that) (?:worked|works now)|i (?:just )?did (?:it|that)|(?:it|that) myself)\b"
)
_PUT_OFF = re.compile(r"\b(?:maybe|later|think about)\b")
PROPOSAL = re.compile(
    r"\b(?:shall i|should i|(?:can|may) i book|(?:like|want) (?:me )?to|go ahead|proceed|you sure"
    r"|confirm(?:ing)?\b|verify the|(?:correct|right|good|okay|ok)\?|(?:does|would|will) that work)"
)
# "Did you cancel it?", "How do I cancel?" and "my order" ask for no action.
_NO_REQUEST = re.compile(
    r"\b(?:did|has|was|were|when|where|why|whether|if|may need|might|how (?:do|does|much|long)"
    r"|what happens|status|^is|^am)\b[^.?!,]*"
    r"|\b(?:my|the|our|your|last|recent) \w+"
)
# "Send it to Bo?", "Okay to add it?", "May the plumber come in?"
_BARE_PROPOSAL = re.compile(
    rf"(?:^|(?<=[.!:] ))(?:{'|'.join(VERBS)}|may|(?:is it )?(?:ok|okay|all right))"
    r" (?!number|id\b|address|or |i (?:have|ask|take|get|know))(?:[^?.]|\.\w){1,150}\?$"
)
_ASKS = re.compile(
    r"\b(?:please|pls|(?:can|could|would|will) (?:you|we|i (?:get|have))|need|want|would like"
    r"|let's)\b|^get |(?:^|[.,!] )(?:just )?(?!thank|is|was|have|enjoy|so |and |but |if )"
    r"[a-z]+(?<!ed)(?<!ing) (?:me|us|him|her|them|it|that|the|my|our|an?|for)\b"
)
# Requests that name no action.
_IDIOMS = {
    r"\b(?:put|get|pop|pencil|squeeze|count) (?:me|us) (?:in|into|on|down)\b": "book change",
    r"\b(?:take|get) (?:me|us|it|that) (?:off|out)\b": "cancel",
    r"\b(?:tell|ask) (?!me|us|you|about|for|a )\w|\blet (?!me|us|you)(?:\w+ ){1,2}know": "send",
}
_WONDERS = re.compile(
    r"(?:^|[.,!] )(?:(?:what|when|where|who)s?|why|which|how(?! about)|is|are|am|was|did|does|has"
    r"|do (?:i|you))\b|\b(?:(?:to|me|you) know|(?:tell|show) me|explain|check(?!-| out)|wondering"
    r"|confirm (?:my|that|the)|remind me (?:of|wh)|do not|no need|maybe|think about)\b"
)
_WANTS = re.compile(
    r"\b(?:need|want|like|get|make|take|have|place|put|for) (?:me |us )?(?:an?|\d+|two|three|four) "
    r"[^.?!,]*"
)


class Wish(NamedTuple):
    """One message of the user's. `text` and `kinds` include a proposal that it `agrees` to."""

    text: str = ""
    kinds: Kinds = Kinds()
    agrees: bool = False
    declines: bool = False
    asks: bool = False  # for something to be done
    wonders: bool = False  # wants to be told something, or is in two minds


def exchanges(state: State) -> Iterator[tuple[str, str]]:
    """The user's last messages, the latest first, each after what the agent had just said."""
    messages = [item for item in state.transcript if isinstance(item, Message)][-_MESSAGES:]
    for index in reversed(range(len(messages))):
        if messages[index].role == "user":
            before = messages[max(index - 1, 0)]
            prompt = before.text[-_LONGEST:] if before.role == "assistant" else ""
            yield prompt, messages[index].text[:_LONGEST]


def latest_wish(state: State) -> Wish:
    return next((wish(*exchange) for exchange in exchanges(state)), Wish())


def wish(before: str, answer: str) -> Wish:
    """What the user wants, given what the agent said `before`."""
    text = plain(answer)
    request = _NO_REQUEST.sub("", text)
    asks = bool(_ASKS.search(text) or text.partition(" ")[0] in VERBS)
    wonders = bool(_WONDERS.search(text))
    offer = None
    if _YES.match(text) and not _PUT_OFF.search(text):
        offer = PROPOSAL.search(before := plain(before)) or _BARE_PROPOSAL.search(before)
    if offer:
        text = f"{before} {text}"
        request += " " + _NO_REQUEST.sub("", before[offer.start() :])
    wanted = words(" ".join(_WANTS.findall(request)))
    kinds = kinds_in(words(request), VERBS) | kinds_in(wanted, NOUNS)
    if meant := " ".join(each for idiom, each in _IDIOMS.items() if re.search(idiom, request)):
        kinds, asks = kinds.union(meant.split()), True
    asks_all_the_same = kinds and not re.search(r"\b(?:no|not|keep|leave|did|forget)\b", text)
    declines = bool(_NO.match(text) and not (offer or asks_all_the_same))
    return Wish(text, kinds, bool(offer), declines, asks, wonders)
