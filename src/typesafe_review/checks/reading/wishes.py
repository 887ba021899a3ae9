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
    r"|(?:it|that) (?:worked|works now)|i (?:just )?did (?:it|that))\b"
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
    offer = (
        PROPOSAL.search(before := plain(before))
        if _YES.match(text) and not _PUT_OFF.search(text)
        else None
    )
    if offer:
        text = f"{before} {text}"
        request += " " + _NO_REQUEST.sub("", before[offer.start() :])
    wanted = words(" ".join(_WANTS.findall(request)))
    kinds = kinds_in(words(request), VERBS) | kinds_in(wanted, NOUNS)
    asks_all_the_same = kinds and not re.search(r"\b(?:no|not|keep|leave|did|forget)\b", text)
    return Wish(
        text, kinds, bool(offer), bool(_NO.match(text) and not (offer or asks_all_the_same))
    )
