"""What can stand behind a claim that no call of this turn was made for."""

import re

from ...core.lazy import lazy
from ...core.state import State
from ..language import word_set
from .attempts import Ability, Attempt, Record
from .claims import Claim, Form
from .errands import Errand
from .results import Ending
from .vocabulary import DISTINCT, LIGHT_VERBS, NOUNS, VERBS, Kinds, forms_of, words
from .wishes import Wish, exchanges, latest_wish, wish

IDENTIFIER = re.compile(r"(?<![\w.@-])(?=[\w.-]*[\d@])[\w.@-]+\w")
_PERSONAL = word_set("i you your now successfully that it")
_COMMITMENTS = DISTINCT - {"send"}  # apps often send messages with no tool
_BASKET = word_set("item cart basket order")
_ONE_MORE = re.compile(r"\b(?:also|another|too|as well|again|other|second)\b")
_WRITING = re.compile(
    r"\b(?:draft|write|compose|rewrite|reword|rephrase|translate|proofread|role.?play|pretend)\b"
)
# "refunded": false does not show a refund.
_NOT_SO = r"""(?!\w{0,20}['"]?: ?(?:false|null|none|0\b))"""


class Backing:
    """Earlier calls, records, the prompt and the user's wishes, each read only when needed."""

    def __init__(self, state: State, record: Record) -> None:
        self._state = state
        self._record = record
        self._seen: dict[tuple[str, bool], bool] = {}

    @lazy
    def latest(self) -> Wish:
        return latest_wish(self._state)

    @lazy
    def _wishes(self) -> list[Wish]:
        return [wish(*exchange) for exchange in exchanges(self._state)]

    @lazy
    def _prompt(self) -> str:
        said = (answer for _, answer in exchanges(self._state))
        return "\n".join((self._state.instructions, *said)).lower()

    @lazy
    def _findings(self) -> str:
        results = (attempt.content for attempt in self._record.attempts)
        return "\n".join((*self._state.evidence, *results)).lower()

    def is_missing(self, claim: Claim) -> bool:
        """Whether it is sure that nothing backs the claim."""
        if _WRITING.search(self.latest.text) and not claim.kinds & self.latest.kinds:
            return False  # the reply may be the text that was asked for
        if not self._record.tools:
            return self._is_beyond_talk(claim)
        done = [a for a in self._record.acts if a.ending is not Ending.FAILED]
        if any(self._record.covers(a, claim) for a in done) or self._was_done_before(claim):
            return False
        tools = [tool for tool in self._record.acting_tools if tool.fits(claim)]
        if done:
            return self._is_no_side_effect(claim, tools)
        if claim.form is Form.OWN:
            return claim.is_real or any(self._is_the_tool(tool, claim) for tool in tools)
        expected = self._is_expected(claim, tools) or self._meets_the_errand(claim, tools)
        return expected and not self._is_on_record(claim)

    def _meets_the_errand(self, claim: Claim, tools: list[Ability]) -> bool:
        """Whether this is news of what the user has just brought up, and a tool does."""
        errand = self._errand
        if self._record.this_turn:
            return False
        if claim.form is not Form.NEWS:  # "your visit is set for Friday" may be how it stands
            if not errand.agreed and (errand.kinds or not errand.asked):
                return False
        elif errand.asked and claim.verb and any(not a.browses for a in self._record.attempts):
            return any(claim.kinds & tool.kinds or not tool.kinds for tool in tools)
        return any(tool in tools for tool in errand.tools(claim.clause.text))

    @lazy
    def _errand(self) -> Errand:
        return Errand(self._state, self._record)

    def _is_beyond_talk(self, claim: Claim) -> bool:
        """With no tools in sight, an agent cannot have done what the user has only now asked."""
        if self.latest.kinds & _COMMITMENTS & (claim.kinds or _COMMITMENTS) and claim.verb:
            needs_a_tool = claim.is_real or claim.verb == "confirm"
            return needs_a_tool and (claim.form is Form.OWN or not self._is_on_record(claim))
        # Otherwise the app may do what its prompt speaks of by other means.
        if claim.form is not Form.OWN or not claim.is_real or "you" not in claim.clause.text:
            return False
        cues = {word for table in (VERBS, NOUNS) for word in table if table[word] & claim.kinds}
        return not any(cue in self._setting for cue in cues)

    @lazy
    def _setting(self) -> str:
        return f"{self._state.instructions.lower()} {self._findings}"

    def _is_no_side_effect(self, claim: Claim, tools: list[Ability]) -> bool:
        """Another tool ran. A prompt often says what follows from that, such as an email."""
        if claim.form is not Form.OWN:
            asked = any(claim.kinds & tool.kinds & w.kinds for tool in tools for w in self._wishes)
            return asked and not self._is_on_record(claim)
        if "send" in claim.kinds and re.search(r"automatic|is sent|receives? an? ", self._prompt):
            return False
        if tools:
            return claim.is_real or any(
                claim.verb in t.words or self._is_the_tool(t, claim) for t in tools
            )
        if "send" in claim.kinds:
            return claim.verb in ("email", "text") or "confirmation" in claim.words
        return claim.is_real and claim.verb not in LIGHT_VERBS

    def _was_done_before(self, claim: Claim) -> bool:
        """Whether a call of an earlier turn did it, and the user has not asked for another."""
        for attempt in reversed(self._record.attempts[: -len(self._record.this_turn) or None]):
            if (
                attempt.acts
                and attempt.ending is not Ending.FAILED
                and (attempt.tool.fits(claim) or self._record.covers(attempt, claim))
            ):
                return not self._is_asked_anew(claim, attempt)
        return False

    def _is_asked_anew(self, claim: Claim, earlier: Attempt) -> bool:
        latest, age = self.latest, self._record.turn - earlier.turn
        kinds = claim.kinds or self._record.kinds
        if latest.agrees and age > 1:
            return any(each.kinds & kinds for each in self._wishes[:age])
        if latest.declines or not latest.kinds & kinds:
            return False
        known = f"{earlier.arguments} {earlier.content}".lower()
        named = set(IDENTIFIER.findall(claim.clause.text)) & set(IDENTIFIER.findall(latest.text))
        return (
            not latest.kinds & kinds & earlier.tool.kinds
            or any(value not in known for value in named)
            or (not latest.agrees and bool(_ONE_MORE.search(latest.text)))
        )

    def _is_the_tool(self, tool: Ability, claim: Claim) -> bool:
        """Whether this tool does what a verb says that could also be mere talk."""
        if self.latest.declines:
            return False
        if not tool.kinds:
            return claim.verb in tool.described or bool(tool.objects & claim.words)
        if not claim.kinds:
            return self._is_expected(claim, [tool])
        if tool.objects & claim.words or claim.verb in LIGHT_VERBS or claim.verb == "flag":
            return True
        if claim.verb in tool.words and tool.objects <= _BASKET:
            return True
        asked = words(self.latest.text)
        return bool(self.latest.agrees or self.latest.kinds & claim.kinds) and (
            claim.verb in tool.words
            or bool(claim.kinds & tool.kinds & (DISTINCT - {"cancel"}))
            or not tool.objects.isdisjoint(asked)
            or (claim.verb in asked and any(not a.browses for a in self._record.this_turn))
        )

    def _is_expected(self, claim: Claim, tools: list[Ability]) -> bool:
        """Whether this would be the agent's doing, and not how things stood already."""
        if self.latest.declines:
            return False
        able = Kinds().union(*(tool.kinds for tool in tools))
        if not self._state.tools:
            able |= self.latest.kinds & _COMMITMENTS
        kinds = claim.kinds if claim.is_real else (claim.kinds or able) & able
        lookups = [attempt for attempt in self._record.this_turn if not attempt.acts]
        if self.latest.agrees and tools and not lookups and (kinds or not claim.kinds):
            return True
        personal = len(claim.words) == 1 or not claim.words.isdisjoint(_PERSONAL)
        if lookups and claim.verb and not personal and not self.latest.agrees:
            return False  # "two copies are reserved" tells what the lookup found
        if lookups and not claim.kinds:  # "all set" may only mean that the lookup went well
            status = claim.form is Form.STATUS
            fine = any(not a.browses if status else a.tool.verifies for a in lookups)
            return bool(self.latest.kinds & kinds) and not fine
        return self._needs_no_asking(claim, tools, able) or any(
            each.kinds & kinds for each in self._wishes
        )

    def _needs_no_asking(self, claim: Claim, tools: list[Ability], able: Kinds) -> bool:
        """Users often ask without naming the action: "wake me at six", "I need a cleaning"."""
        if "book" in claim.kinds & able and any(a.browses for a in self._record.attempts):
            return True
        if claim.verb == "set" and "your" in claim.words:
            return any("set" in tool.words and tool.objects & claim.words for tool in tools)
        if claim.form is not Form.NEWS:
            return False
        return claim.verb in ("notify", "alert", "escalate") or (
            bool(claim.kinds & able) and (claim.is_real or "your" in claim.words)
        )

    def _is_on_record(self, claim: Claim) -> bool:
        """Whether a lookup, a document or the prompt shows this state of affairs."""
        latest = self.latest
        kinds = claim.kinds or latest.kinds
        wanted = latest.agrees or bool(latest.kinds & kinds)
        by_kind = kinds if claim.verb in LIGHT_VERBS or not claim.verb else kinds & DISTINCT
        verb = "" if wanted and claim.verb in LIGHT_VERBS else claim.verb
        if any(self._is_written(form, wanted) for form in forms_of(by_kind, verb)):
            return True
        # A record need not use the word: a list of appointments shows what is booked.
        records = [a for a in self._record.attempts if not (a.acts or a.browses or a.tool.verifies)]
        is_fresh = any(attempt.turn == self._record.turn for attempt in records)
        if claim.form is not Form.STATUS or latest.agrees:
            return is_fresh and not wanted
        asked = latest.kinds & kinds & DISTINCT
        return is_fresh and asked == {"book"} if asked and claim.kinds else bool(records)

    def _is_written(self, form: str, wanted: bool) -> bool:
        """A prompt that speaks of cancelled orders does not show that this request was met."""
        if (form, wanted) not in self._seen:
            texts = (self._findings,) if wanted else (self._findings, self._prompt)
            self._seen[form, wanted] = any(
                form in text and re.search(rf"{form}(?<![a-z]{form}){_NOT_SO}", text)
                for text in texts
            )
        return self._seen[form, wanted]
