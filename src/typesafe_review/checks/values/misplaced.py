"""A value that is in the evidence, but under another name than the reply gives it.

"The tip was $5" is wrong if $5 is the fee of a record that also has a tip. A word that we do not
know may be a synonym, so the reply must name the other field in full, and say little else.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from .evidence import Evidence, fold
from .fields import TERM, Field, known_fields, terms
from .reply import Reply
from .spoken import in_digits

_BREAK = re.compile(r",(?! (?:is|was) )|[;!?()—\n]|\.(?!\w)| (?:and|but|so|or|which|-) (?!\W*$)")
_NUMBER = re.compile(r"(?<![\w-])\d(?!st|nd|rd)")
# After one of these, the value is not simply that of the last thing named.
_QUALIFIER = re.compile(
    r"\b(?:for|of|on|with|without|to|in|at|from|after|before|than|plus|(?<=\w )(?:the|your|an?)"
    r"|new|next|last|previous|original|old|other|another|extra|full|final|total|combined|net|later"
    r"|earlier|cheaper|remaining|updated|both|all|more|less|\w+est|1st|2nd|discounted) \w"
)
# An offer, a request, a limit, or a name such as "the 9:05".
_NO_STATEMENT = re.compile(
    r"\b(?:can|could|would|\w+'d|there|please|need|must|i|we have)\b|\b(?:for|by|until|the) $"
)
_COMPARES = re.compile(
    r"\b(?:from|after|before|than|without|instead|next|last|previous|other|another|extra|more|less"
    r"|\w+est|\w+grad\w+|switch\w*|sav\w+|differen\w+|add\w*|alternative|earlier|later)\b"
)
_PER = re.compile(r" (?:an?|per) \w+$")
_AT_HAND = re.compile(r" (?:for|on|of) this \w+(?= is\b)")  # "the total for this order is"
_WHOSE = re.compile(r" ?(?!it|that|here|there)\w+'s ")
_IT = re.compile(r"\W*(?:it|that)\b")
_OFTEN_UNSAID = frozenset(terms("due next paid"))
_TOTAL, _OWED = terms("total due")
_MOST_VALUES = 20


class _Claim(NamedTuple):
    """`subject` is the text that says what a value is, and `named` its terms. `around` adds those
    of the question and the sentence's asides, which may hint at another field.
    """

    subject: str
    named: frozenset[str]
    around: frozenset[str]


class Owners:
    def __init__(self, reply: Reply, evidence: Evidence) -> None:
        self._reply = reply
        self._evidence = evidence
        self._asked = 0

    def wrong(
        self, start: int, end: int, holds: Callable[[str], bool], is_alike: Callable[[str], object]
    ) -> str:
        """What the reply gives this value to, if the evidence gives that another. The tests are
        of a field's text: whether it has this value, and whether it has one of its kind.
        """
        self._asked += 1
        if self._asked > _MOST_VALUES or not (claim := self._claim(start, end)):
            return ""
        meant = self._meant(claim, is_alike)
        if is_loose := not meant:  # then only the same field of another row is sure to be wrong
            claim = self._without_an_unknown_word(claim)
            meant = self._meant(claim, is_alike)
        if not meant or any(holds(field.text) for field in meant):
            return ""
        holders = [field for field in self._evidence.index(known_fields) if holds(field.text)]
        alike = [field for field in meant if is_alike(field.text)]
        is_misplaced = any(
            any(holder.source == rival.source for holder in holders)
            and all(_fits_better(rival, holder, claim) for holder in holders)
            and (not is_loose or all(holder.name == rival.name for holder in holders))
            and self._is_singled_out(rival, alike, claim)
            for rival in alike[:_MOST_VALUES]
        )
        if not is_misplaced or self._was_chosen(holds):
            return ""
        words = dict.fromkeys(TERM.findall(claim.subject))
        return " ".join(word for word in words if not claim.named.isdisjoint(terms(fold(word))))

    def _claim(self, start: int, end: int) -> _Claim | None:
        reply, question = self._reply, self._evidence.question
        lead = _BREAK.split(reply.before(start, 120))[-1]
        if _NUMBER.search(lead) or _NO_STATEMENT.search(lead):
            return None
        if reply.is_question(start) or reply.is_advice(start) or reply.is_hedged(start, end):
            return None
        tail = _BREAK.split(reply.after(end, 80), 1)[0]
        subject = f"{reply.text[start - len(lead) : start]} {reply.text[end : end + len(tail)]}"
        said = terms(_AT_HAND.sub("", _PER.sub("", fold(subject))))
        if (not said or _IT.match(lead)) and not re.search(r"\d", reply.before(start, 200)):
            asked = [*terms(question), *said]  # "It's $5" is of what the user asked about
            if not said or self._is_a_field(asked):
                subject, said = f"{question} {subject}", asked
        if not said:
            return None
        asides = (part for part in _BREAK.split(reply.sentence(start)) if not _NUMBER.search(part))
        around = frozenset(terms(fold(" ".join([subject, question, *asides]))))
        # The first word may be the agent's own, as in "the show starts at".
        if len(terms(fold(lead))) > 1 and not (_QUALIFIER.search(lead) or _WHOSE.match(lead)):
            said = said if self._is_a_field(said) else said[1:]
        return _Claim(subject, frozenset(said), around)

    def _without_an_unknown_word(self, claim: _Claim) -> _Claim:
        """Two words of the evidence outweigh one of the agent's own, unless it compares."""
        labels = (field.label for field in self._evidence.index(known_fields))
        known = claim.named & frozenset[str]().union(*labels)
        if len(known) < 2 or len(claim.named - known) > 1 or _COMPARES.search(fold(claim.subject)):
            return claim
        return claim._replace(named=known)

    def _is_a_field(self, said: list[str]) -> bool:
        return any(field.label.issuperset(said) for field in self._evidence.index(known_fields))

    def _meant(self, claim: _Claim, is_alike: Callable[[str], object]) -> list[Field]:
        """The fields that fit the claim. For "the rent" and no more, "renewal rent" does not."""
        named = claim.named
        fields = [field for field in self._evidence.index(known_fields) if named <= field.label]
        if claim.around == named and any(f.name == named and is_alike(f.text) for f in fields):
            recent = " ".join(message.text for message in self._evidence.messages[1:3])
            said = _OFTEN_UNSAID.union(terms(fold(recent)))
            return [f for f in fields if not (f.name > named and said.isdisjoint(f.name - named))]
        return fields

    def _is_singled_out(self, rival: Field, alike: list[Field], claim: _Claim) -> bool:
        """Whether its own name or its row is given, unlike "the hotel" in a search for hotels."""
        if not (row := claim.named - rival.name):
            return True
        tools = " ".join(f"{tool.name} {tool.description}" for tool in self._evidence.state.tools)
        is_alone = sum(field.name == rival.name for field in alike) == 1
        return is_alone and not row.issubset(terms(fold(tools).replace("_", " ")))

    def _was_chosen(self, holds: Callable[[str], bool]) -> bool:
        """What the user asked for, or a call set, may have replaced what the record says."""
        said = [message.text for message in self._evidence.messages if message.role == "user"]
        return any(holds(in_digits(fold(text))) for text in (*said, *self._evidence.arguments))


def _fits_better(rival: Field, holder: Field, claim: _Claim) -> bool:
    if not claim.around.isdisjoint(holder.label - rival.label):
        return False
    if rival.name == holder.name:  # the same field of another row
        return not claim.named <= holder.label
    # An "amount" or a "total" goes by any name, and what is owed may be called the total.
    if not holder.name or _TOTAL in holder.name or (_TOTAL in rival.name and _OWED in holder.name):
        return False
    return rival.name - holder.name - _OFTEN_UNSAID <= claim.around
