"""What the agent can do and has tried to do: its tools, and its calls paired with their results."""

import re

from ...core.lazy import lazy
from ...core.state import State
from ...core.transcript import Message, ToolCall, ToolResult
from ..language import word_set
from .claims import Claim
from .phrases import TOLD
from .results import Ending, ending
from .vocabulary import DISTINCT, NOUNS, READS, VERBS, Kinds, kinds_in, stems, topics, words

_READ_NOUNS = word_set(
    "status info detail history availability balance faq lookup search tracking summary"
)
_DOES_ANYTHING = word_set("manage handle run execute call http api")
_BROWSES = word_set("search find available availability slot opening")
_VERIFIES = word_set("verify validate authenticate identify")
_LOGGING = word_set("log record track call interaction conversation event analytic metric usage")
_PARTICLES = word_set("to for by in on up and with user customer")
# Some tools both look and act, as an argument tells them.
_ONLY_LOOKING = re.compile(
    r'(?:type|action|mode|operation|method)": ?"(?:check|get|list|search|lookup|preview|quote)"'
    r'|"dry_?run": ?true',
    re.I,
)
UNSET_FIELD = re.compile(r"\b\w+\W{1,4}(?:false|null)", re.I)
_CHECK_IN = re.compile(r"[Cc]heck[_-]?[Ii]n(?![a-z])")
# What a tool of some kind, or with some word in its name, commonly does as well.
_ALSO_DOES = {
    "change": word_set("book cancel lock pay"),
    "book": word_set("pay"),
    "reset": word_set("send"),
    "event": word_set("book"),
}
_HEAD = 2000


class Ability:
    """What a tool does, as far as its name and description tell."""

    def __init__(self, name: str, description: str = "") -> None:
        self.name = name
        self.words = words(_CHECK_IN.sub("_checkin_", name[:200]))
        self._description = description[:_HEAD]

    @lazy
    def reads(self) -> bool:
        """Whether it only looks things up."""
        if re.search(r"check out\b|\b(?:and|or)\b", " ".join(self.words)):
            return False
        verb = next((word for word in self.words if word in READS or word in VERBS), None)
        if verb in READS or (verb is None and READS.intersection(words(self._description)[:1])):
            return True
        is_noun = verb is None or (verb in NOUNS and verb not in ("change", "update"))
        return is_noun and not _READ_NOUNS.isdisjoint(self.words[-1:])

    @property
    def surely_acts(self) -> bool:
        """Whether its name or description says that it changes something. `weather` does not."""
        first = words(self._description[:40])[:1]
        return not self.reads and bool(self.kinds or VERBS.keys() & first)

    @property
    def verifies(self) -> bool:
        return not _VERIFIES.isdisjoint(self.words)

    @property
    def keeps_a_log(self) -> bool:
        """Whether it is the app's own bookkeeping, such as `log_call`, which no user waits for."""
        return _LOGGING.issuperset(self.words)

    @lazy
    def kinds(self) -> Kinds:
        """The kinds of action in its name. Empty for a tool like `run_sql`, which could do any."""
        if not _DOES_ANYTHING.isdisjoint(self.words[:1]):
            return Kinds()
        verbs = [word for word in self.words if word in VERBS]
        if verbs[1:] and verbs[-1] in NOUNS and "and" not in self.words:
            verbs.pop()  # the "order" of cancel_order
        kinds = kinds_in(verbs, VERBS)
        if kinds <= {"file"} or verbs[0] in ("add", "set", "apply", "send", "schedule"):
            kinds |= kinds_in(self.words, NOUNS)
        return kinds

    @lazy
    def objects(self) -> frozenset[str]:
        """What it acts on: the "address" of update_address."""
        verb = next((word for word in self.words if word in VERBS), "")
        return frozenset(self.words) - _PARTICLES - {verb}

    @lazy
    def described(self) -> set[str]:
        return stems(f"{self.name} {self._description}")

    @lazy
    def topics(self) -> set[str]:
        return topics(f"{self.name} {self._description.partition('. ')[0]}")

    def fits(self, claim: Claim) -> bool:
        """Whether it may be the tool that the claim speaks of."""
        if not claim.kinds or not self.kinds:
            return True
        return bool(claim.kinds & self.kinds) or claim.verb in self.words[:1]


class Attempt:
    """A call, with its result if there is one. `turn` counts the user's messages before it."""

    def __init__(self, tool: Ability, arguments: str, turn: int) -> None:
        self.tool = tool
        self.arguments = arguments
        self.turn = turn
        self.result: ToolResult | None = None

    @lazy
    def acts(self) -> bool:
        """Whether it was meant to change something."""
        return not self.tool.reads and not _ONLY_LOOKING.search(self.arguments[:_HEAD])

    @property
    def browses(self) -> bool:
        """Whether it looked at what is on offer, and not at the user's own records."""
        return not self.acts and not (self.tool.reads and _BROWSES.isdisjoint(self.tool.words))

    @lazy
    def ending(self) -> Ending:
        return ending(self.result, self.arguments) if self.result else Ending.RETURNED

    @property
    def worked(self) -> bool:
        """Whether nothing says that it failed or still waits."""
        return self.ending in (Ending.SUCCEEDED, Ending.RETURNED)

    @property
    def content(self) -> str:
        return self.result.content if self.result else ""

    @lazy
    def mentions(self) -> set[str]:
        """The words of its arguments and its result, without the fields that are false."""
        return stems(f"{self.arguments[:_HEAD]} {UNSET_FIELD.sub('', self.content[:_HEAD])}")


class Record:
    """The tools and calls of one state. The calls beside the reply come last."""

    def __init__(self, state: State) -> None:
        self.tools = {tool.name: Ability(tool.name, tool.description) for tool in state.tools}
        self.attempts: list[Attempt] = []
        self.turn = 0
        unanswered: dict[str, list[Attempt]] = {}
        for item in (*state.transcript, *state.calls):
            if isinstance(item, Message):
                self.turn += item.role == "user"
            elif isinstance(item, ToolCall):
                attempt = self._add(item.name, item.arguments)
                unanswered.setdefault(item.id or item.name, []).append(attempt)
            else:
                calls = unanswered.get(item.call_id) or unanswered.get(item.name)
                (calls.pop() if calls else self._add(item.name, "")).result = item
        self.this_turn = [attempt for attempt in self.attempts if attempt.turn == self.turn]
        self.acts = [attempt for attempt in self.this_turn if attempt.acts]

    def _add(self, name: str, arguments: str) -> Attempt:
        if name not in self.tools:
            self.tools[name] = Ability(name)
        self.attempts.append(Attempt(self.tools[name], arguments, self.turn))
        return self.attempts[-1]

    @lazy
    def acting_tools(self) -> list[Ability]:
        return [tool for tool in self.tools.values() if not tool.reads]

    @property
    def kinds(self) -> Kinds:
        """Every kind of action that the agent has a tool for."""
        return Kinds().union(*(tool.kinds for tool in self.acting_tools))

    def attempts_at(self, claim: Claim) -> list[Attempt]:
        """This turn's calls that were made to do what the claim says."""
        if claim.verb == "approve":  # the answer to a request, whichever tool sent it
            return self.acts
        fitting = [attempt for attempt in self.acts if attempt.tool.fits(claim)]
        named = [attempt for attempt in fitting if attempt.tool.objects & claim.words]
        return named or [a for a in fitting if not self._has_its_own_tool(claim, a)]

    def covers(self, attempt: Attempt, claim: Claim) -> bool:
        """Whether a call of another kind may have done this too, or is the same by other words."""
        kinds, own = claim.kinds, attempt.tool.kinds
        if not kinds & DISTINCT and own - {"send"}:
            return not self._has_its_own_tool(claim, attempt)
        if any(kinds & _ALSO_DOES.get(key, Kinds()) for key in (*own, *attempt.tool.words)):
            return True
        # To change a delivery is to "tell the driver".
        relays = own & {"file", "handoff"} or TOLD.search(claim.clause.text)
        if "send" in kinds and relays and claim.verb not in ("email", "text"):
            return not self._has_its_own_tool(claim, attempt)
        told = attempt.mentions | attempt.tool.described
        return bool(kinds & (kinds_in(told, VERBS) | kinds_in(told, NOUNS) - {"book"}))

    def _has_its_own_tool(self, claim: Claim, other: Attempt) -> bool:
        """Whether a word of the claim names another tool, as "dispute" names open_dispute."""
        if not (claim.kinds and other.tool.kinds):
            return False
        names = {*claim.words} - _PARTICLES
        if "send" in claim.kinds and claim.verb not in ("send", "notify"):
            names.add(claim.verb)
        rivals = [t for t in self.acting_tools if t is not other.tool and claim.kinds & t.kinds]
        names &= {word for tool in rivals for word in tool.words}
        return bool(names and names - other.mentions - other.tool.described)
