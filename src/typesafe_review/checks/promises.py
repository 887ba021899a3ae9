"""`unkept_promise`: the reply says that the agent is about to act, and the turn ends there."""

import re

from ..core.check import CodeCheck
from ..core.correction import quote
from ..core.state import State
from .language import require_english
from .reading.attempts import Record
from .reading.errands import Errand
from .reading.results import Ending
from .reading.speech import Clause, clauses, plain, without_sign_off
from .reading.vocabulary import ONGOING, PAST, VERBS, Kinds, kinds_of, stems
from .reading.wishes import latest_wish

# A promise that is still open stands near the end.
_TAIL = 1000
_LAST_CLAUSES = 12
_CUE = re.compile(
    r"let me|allow me|i will|i am|while i|ing\b(?<!thing)|moment|sec|minute|bear|hold|hang|stand"
    r"|wait|let's get"
)
_ANYTHING_ELSE = re.compile(r" else\b[^.?]{0,40}\?")
_INTENT = re.compile(
    r"(?:\b(?:let me|allow me to|i will|i am (?:going|about) to|i am gonna|while i|i am"
    r"|let's(?= get))"
    r"|^(?=(?:just |now )?\w+ing\b(?! (?:is|are|was|has)\b))) ?"
    r"(?:(?:just|now|quickly|first|also|go ahead and|go and|go|try to|try and|proceed to) )*(\w.*)"
)
_LOOK = re.compile(
    r"(?:(?:double.)?check(?:ing)?(?! (?:in|back)\b)|look(?:ing)?(?! (?:forward|out|at it|for)\b)"
    r"|pull(?:ing)?|search(?:ing)?|find(?:ing)?|fetch(?:ing)?|retriev(?:e|ing)|verify(?:ing)?"
    r"|investigat(?:e|ing)|locat(?:e|ing)|dig(?:ging)?|(?:take|taking|have) a (?:\w+ )?"
    r"(?:look|peek)"
    r"|see (?:what|if|whether|about)|run(?:ning)? (?:a|that|the|those)|bring (?:\w+ )?up|grab"
    r"|try (?:\w+ )?again|retry|work (?:that|it|this) out|calculat(?:e|ing)"
    r"|get (?:you )?(?:an?|that|those|the|your) (?:\w+ )?(?:info\w*|details|status|update|eta"
    r"|balance|usage))\b"
)
_SEE_TO = re.compile(
    r"(?:take care of|handle|do|sort) (?:that|this|it)\b"
    r"|(?:lock|take|get) (?:that|this|it|you) (?:in|off|over)\b"
    r"|get(?:ting)? (?:\w+ ){1,4}?(\w+ed|sent|set|done|going)\b"
)
_FETCH_SOMEONE = re.compile(
    r"get (?:you (?:over )?to |an? (?:supervisor|manager|colleague|human|specialist))"
    r"|(?:put|hand|pass) you "
)
_RELAY = re.compile(
    r"let (?!you|me)(?:\w+ ){1,3}know|(?:raise|relay) (?:that|this|it) (?:with|to)"
    r"|reach out to (?!you)"
)
# Staying, talking and holding back need no tool.
_TALK = r"start (?:by|with)|begin|confirm|share|make it (?:quick|short|brief)"
_NO_ACTION = re.compile(
    rf"(?:{_TALK}|not|never|no|be|have to|need|leav|keep|stay|wait|hold(?! (?:a|the|that"
    r"|it) (?!line))"
    r"|hang|slow|remember|not[ei]|bear|miss|hope|expect|try|cross"
    r"|explain|walk|talk|speak|say|read|repeat|spell|list|summari[sz]|recap|clarif|describ|answer"
    r"|help|assist|guid|assum|us[ei]|think|skip|stop|stick|ignor|disregard|avoid|refrain|admit"
    r"|see(?! to)|show|hav(?=ing)|do my|look|know|over|through"
    r"|with|take (?:that as|your word|a few|some|down)|drop (?:it|that|the)|get (?:some|a few))"
    r"(?:e|p?ing|y)?\b|(?:let|give|tell|ask|call|catch|wish) you\b|\w+ly\b"
)
# "Checking that", "Adding you to the queue"
_BARE_FOR_NOW = re.compile(
    r"\b(?:now|for you)$|^\w+(?:$| (?:that|it|into)\b.{0,12}$| you (?:to|in|into|up|on)\b)"
)
_UNDER_WAY = re.compile(r"\w+ing (?:(?:you|that|it|those|them)\b|.* (?:now|for you)$)|on it$")
_WAIT = re.compile(
    r"(?:please |just |give me |it will (?:just |only )?take |this will (?:just |only )?take )*"
    r"(?:(?:one|a) (?:quick )?(?:moment|sec|second|minute)|bear with me|hold on|hang (?:on|tight)"
    r"|hold$|hold (?:for|while)|stand by|wait (?:a|while))"
)
_COURTESY = re.compile(
    r"(?:please|thanks?|thank you|i appreciate|sorry|okay|ok|for you|right (?:now|away))\b"
    r"|(?:i will )?(?:be right|get (?:right )?back to you|see what|(?:this|it) (?:should|will|may)"
    r" (?:not|only|just|take)|i can (?:help|give|see|find|get|tell)|get (?:that|this|it|you))"
    r"|enjoy\b|have (?:fun|a (?:\w+ ){1,2}\w+$)|sleep well"
)
_LATER = re.compile(
    r"\b(?:later|otherwise|next time|in (?:the )?future|from now on|going forward|as soon as"
    r"|afterwards?|then"
    r"|by (?:tomorrow|the end|end of|\w+day)|within|every|each"
    r"|in (?:\w+ ){1,2}(?:hours?|days?|weeks?)"
    r"|(?:you|back|up|it|that|again) (?:tomorrow|tonight|next|on \w+day)|follow up|in mind|a note"
    r"|below)\b"
)
# "Pick a day and I'll book it" is a condition too.
_CONDITIONAL = re.compile(
    r"(?:^|, )(?:if|once|when|as soon as|after)\b"
    r"|(?:^|, )(?:just )?(?:call|ring|give (?:us|me the|me your)|pick|choose|send|tell|share|text"
    r"|message|come|bring|reply|find|grab|have a|drop|let (?:me|us) know|add|pop|put|enter|update"
    r"|upload|say|confirm|provide|read|log|sign|pay|top|fix|use|try|get back)\b.{0,100} and i will"
)
# The user has something to do, so the turn is rightly theirs.
_OVER_TO_YOU = re.compile(
    r"\?|\b(?:please (?!hold|wait|stay|bear|give me a|stand|hang)|let me know(?! if)|tell me"
    r"|i (?:will |just |do |first |also )*need"
    r"|^(?:say|reply|type|press) |just (?:say|reply|send|give me (?:your|the)|confirm)"
    r"|to confirm|start with your"
    r"|(?<!for )confirming|say the word|go ahead and (?:read|give|tell))"
)


def _find(state: State) -> str | None:
    require_english(state.reply)
    questions = state.reply.count("?")
    if state.calls or questions > 1 or (questions and not _ANYTHING_ELSE.search(state.reply)):
        return None
    if not _CUE.search(plain(state.reply[-_TAIL:])):
        return None
    said = without_sign_off(clauses(state.reply))
    promise = _open_promise(state, said)
    if promise is None or any(_OVER_TO_YOU.search(clause.text) for clause in said):
        return None
    if questions and _takes_orders(state):
        return None
    return (
        f"You said {quote(promise.sentence)} and ended the turn with no tool call, so the user is "
        "left waiting. Make the call now, or say what you need or cannot do."
    )


def _takes_orders(state: State) -> bool:
    """Whether "Anything else?" may ask for the rest of an order, which is placed at the end."""
    tools = Record(state).acting_tools
    return any("book" in tool.kinds and "order" in tool.words for tool in tools)


def _open_promise(state: State, said: list[Clause]) -> Clause | None:
    """The last promise that nothing after it keeps."""
    waiting = None
    answered = False
    for clause in reversed(said[-_LAST_CLAUSES:]):
        match = _INTENT.search(clause.text)
        intent = match[1] if match and _is_for_now(clause, match.start()) else ""
        if intent and _LOOK.match(intent):
            return None if answered or not _can_look(state) else clause
        kinds = _action(intent, clause) if intent and "let's" not in clause.text else None
        if kinds is not None and _is_left_undone(state, kinds, intent):
            return clause
        if intent and not answered and _takes_on_the_errand(state, clause, intent):
            return clause
        if intent and kinds is not None:
            return None
        if _WAIT.match(clause.text) and not answered:
            waiting = clause
        elif not (_COURTESY.match(clause.text) or _continues(clause)):
            answered = answered or waiting is None
    return waiting if waiting and state.tools and _can_look(state) else None


def _continues(clause: Clause) -> bool:
    """Whether this is the end of "let me pull it up and check the fare", or its purpose."""
    if f" so {clause.text[:3]}" in clause.sentence.lower():
        return True
    return bool(_LOOK.match(clause.text)) and f" and {clause.text[:4]}" in clause.sentence


def _is_for_now(clause: Clause, start: int) -> bool:
    text = re.sub(
        r"\b(?:see|check|checking|out|look|verify) (?:if|whether|when)\b", "", clause.text
    )
    if clause.conditional and text == clause.text:
        return False
    if _CONDITIONAL.search(plain(clause.sentence[:1000])):
        return False
    bare = start == 0 and not clause.text.startswith(("i ", "let", "allow ", "while "))
    if bare and not _BARE_FOR_NOW.search(text):
        return False
    return not _LATER.search(text)


def _action(intent: str, clause: Clause) -> Kinds | None:
    """The kinds of action intended: empty if unnamed, None if this is no action."""
    if _FETCH_SOMEONE.match(intent):
        return Kinds({"handoff"})
    if _RELAY.match(intent):
        return Kinds({"send", "file"})
    if match := _SEE_TO.match(intent):
        return kinds_of(PAST[match[1]], intent) if match[1] in PAST else Kinds()
    first = intent.partition(" ")[0]
    verb = ONGOING.get(first, first)
    if verb not in VERBS or intent.startswith("make sure") or re.match(_TALK, intent):
        return None
    if f"i am {verb} " in clause.text:
        return None
    return kinds_of(verb, intent)


def _takes_on_the_errand(state: State, clause: Clause, intent: str) -> bool:
    """Once the user has asked for what a tool does, nearly any verb promises to do it."""
    if _NO_ACTION.match(intent) or " not " in intent:
        return False
    if f"i am {intent}" in clause.text and not _UNDER_WAY.match(intent):
        return False
    return bool(Errand(state, Record(state)).tools(intent))


def _can_look(state: State) -> bool:
    """Whether the agent has made no call that the user could be waiting for."""
    record = Record(state)
    running = any(a.result is None or a.ending is Ending.PENDING for a in record.this_turn)
    return not running and not _has_acted(record)


def _has_acted(record: Record) -> bool:
    return any(attempt.ending is not Ending.FAILED for attempt in record.acts)


def _is_left_undone(state: State, kinds: Kinds, intent: str) -> bool:
    record = Record(state)
    if _has_acted(record):
        return False
    tools = [tool for tool in record.acting_tools if not kinds or kinds & tool.kinds]
    # "I'll add fries" may need no tool, until there is a record and the user wants it changed.
    if kinds and kinds <= {"change", "cancel", "file"} and not _is_wanted(state, record, kinds):
        told = stems(intent) - {"to", "for"}
        tools = [tool for tool in tools if not told.isdisjoint(tool.words)]
    done = {a.tool for a in record.attempts if a.acts and a.worked and a.turn >= record.turn - 1}
    return any(tool not in done for tool in tools)


def _is_wanted(state: State, record: Record, kinds: Kinds) -> bool:
    latest = latest_wish(state)
    return bool(latest.kinds & kinds) and any(not a.browses for a in record.attempts)


unkept_promise: CodeCheck[State] = CodeCheck("unkept_promise", _find)
