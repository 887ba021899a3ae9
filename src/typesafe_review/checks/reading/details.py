"""The details that agents ask for, and how to know one when a user gives it."""

import re
from typing import NamedTuple

from ..language import MONTH_NAME, word_set
from .speech import Clause, clauses

_ASKS = re.compile(
    r"(?:\bwhat is|\b(?:can|could|may) i (?:please |also |just )?(?:have|get|take|grab|ask for)"
    r"|\b(?:(?:can|could|would) you (?:please |also |just )?|please |^)(?:provide|give|share|tell"
    r"|send|read|enter)"
    r"(?: me| us)?(?: with)?|\bi (?:will |just |do |first |also )*need|\bdo you have"
    r"|^(?=(?:your|the) .*\?))"
    r" ?(?:your|the|an?) (.*)|\b(?:what|which) (.*)"
)
_IN_OTHER_WORDS = {
    r"(?:day|date) and (?:what )?time|time and (?:what )?(?:day|date)": "moment",
    r"who am i (?:speaking|talking) (?:to|with)": "what is your name",
    r"where (?:should|shall|can) i (?:send|email) \w+(?: \w+)?\?": "what is your email?",
    r"what (?:should i|(?:would|do) you (?:like|want) (?:me )?to) (?:tell \w+"
    r"|say)\?": "what message?",
    r"where (?:are you|would you like to) (?:travel|fly|go|head)\w*"
    r"(?: to)?\??$": "what destination?",
    r"(?:where|(?:what|which) (?:station|stop|city|airport)) (?:are|will) you (?:be )?"
    r"(?:leav|depart|travel|fly|start)\w* from\??$": "what origin?",
    r"^when (?=would|works|do you)": "what moment ",
}
_REQUESTS = word_set("? please need provide give share tell send read enter")
_TOPICS = word_set("wh how your mail number phone birth zip code address name id reference")
_NUMBER = r"(?:\d{1,3}|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve)"
_DAY = rf"{MONTH_NAME} \d\d?(?:st|nd|rd|th)?\b|\d\d?(?:st|nd|rd|th)? (?:of )?{MONTH_NAME}"
_ORDINAL = (
    r"(?:\d\d?(?:st|nd|rd|th)|(?:twenty.|thirty.)(?:first|second|third)"
    r"|(?:twenty.)?(?:four|fif|six|seven|eigh|nin|ten|eleven|twelf|\w+teen|\w+tie)th)\b"
)
_ANY_DAY = (
    rf"(?:mon|tues|wednes|thurs|fri|satur|sun)day\b|tomorrow|{_DAY}"
    rf"|(?:(?<=for )the|(?<=on )the|(?<=to )the|(?<=day )the|{MONTH_NAME}) {_ORDINAL}"
    r"(?! (?:floor|time|row|street|ave))"
)
_CLOCK = (
    rf"\d\d?:\d\d(?: ?[ap]m)?|noon|(?:half|quarter) (?:past|to) {_NUMBER}"
    rf"|{_NUMBER} ?(?:[ap]\.?m\b|o'clock|fifteen|thirty|forty.five)"
)
_DAY_WANTED = rf"\b((?:{_ANY_DAY})(?:,? (?:{_ANY_DAY}))?(?: (?:to|through) (?:{_ANY_DAY}))?)"
_TIME_WANTED = rf"\b(?:at|for|to|the) ({_CLOCK}|(?<=at ){_NUMBER}(?=[.,?!]|$| (?:on|tom|ton|pl)))"
# A reference that the user gave with no word for it: "any news on WO-3317?"
_UNLABELLED = (
    r"(?:^|\b(?:on|for|from|about|of|with|is|where's|check|track|cancel|return|refund|up|at) )"
    r"((?:[a-z]{1,4}[-\d]|#)\d{4,})\b(?!-)"
)
_CODE = r"#?(?:[a-z_]{1,20}-?\d[\w-]{2,}|\d[\w-]{3,})"
_LABEL = re.compile(r"\b(?:number|id|code|reference)\b", re.I)
_RECORDS = word_set("order booking reservation confirmation ticket case claim tracking invoice")
_PEOPLE = "people|guests|persons|passengers|travell?ers|diners"
# These leave it the same detail. After any other, as in "billing address", it may be another.
_SAME = r"(?:(?:best|good|full|service|contact|preferred|street|home|delivery) )?"
_OF_ANOTHER = re.compile(
    r"\b(?:of|for) (?:the|your) (?!order|account|booking|reservation|appointment|table|delivery"
    r"|confirmation|receipt|outage|party)|\b(?:their|his|her|new|on file|on the account"
    r"|registered|associated|return\w*|you (?:want|would like) to (?!use)|back|out|end\w*)\b"
)


class Detail(NamedTuple):
    """A kind of detail, as patterns. It stays given for `lasts` more messages of the user's.

    `stated` finds a value that says what it is; `answer` finds one in reply to the question.
    If it `can_change`, the value in "change my email, jo@example.com" may be the old one.
    """

    name: str
    stated: str
    answer: str = ""
    lasts: int = 10
    can_change: bool = True
    unlabelled: str = ""

    def values_in(self, text: str, question: str, arguments: list[str]) -> list[str]:
        """The values in a user's `text`, which followed `question` and led to these calls."""
        found = list(re.finditer(self.stated, text, re.I)) if self.stated else []
        if self.name in ("date", "time") and any(_is_an_aside(text, match) for match in found):
            return []
        values = [match[match.lastindex or 0] for match in found]
        if not values and self.answer and self._is_all_that_is_asked(question, text):
            values = re.findall(self.answer, text, re.I)
        if not values and self.unlabelled and not arguments:
            values = re.findall(self.unlabelled, text, re.I)
        field = re.compile(
            rf'"(?:\w+_)?{self.name}(?:_?(?:id|number|code|reference))?": ?"([^"]{{3,80}})"', re.I
        )
        used = (value for each in arguments[-20:] for value in field.findall(each[:2000]))
        return values or [value for value in used if value.lower() in text.lower()]

    def _is_all_that_is_asked(self, question: str, text: str) -> bool:
        """Whether a bare value in `text` can only be this detail."""
        if len(_LABEL.findall(question)) > 1 or re.search(rf"\w {_LABEL.pattern} is", text, re.I):
            return False
        return any(detail_asked(clause) == self for clause in clauses(question))


_PHONE = (
    r"(?<![\w-])(?:\+\d{1,3}[ .-]?)?"
    r"(?:\(?\d{3}\)?[ .-]?\d{3}[ .-]?\d{4}|\d{3}-\d{4}|0\d{3,4} ?\d{3} ?\d{3,4})\b"
)
_BIRTH = rf"(?:{_DAY}),? \d{{4}}|\d\d?[/.-]\d\d?[/.-]\d{{2,4}}|\d{{4}}-\d\d-\d\d"
_POSTCODE = r"\b(?:\d{5}|[a-z]{1,2}\d\w? ?\d(?![ap]m)[a-z]{2})\b"
_TRIP = r"(?:tickets?|flights?|trains?|ride|taxi|cab|fly\w*|travel\w*|go|going)"
_NAME = r"(?-i:[A-Z][a-z]+ [A-Z][\w'-]+)"
# "What day would you like?" asks for the day in hand, and "What day do you return?" for another.
_PLAINLY = (
    r"(?=(?: (?:would|do|were|did|are) you (?:like|prefer|want|thinking(?: of)?|have in mind"
    r"|looking (?:at|for)|hoping(?: for)?|planning|need|interested in|asking about"
    r"|travell?ing|coming(?: in)?)| (?:should|shall) (?:i|we"
    r"|the \w+)| (?:works?|suits?|would (?:work|suit))"
    r"(?: best)?(?: for)?(?: you)?)?(?: (?:me |us )?(?:to )?(?:(?:come|bring \w+) in|come|book"
    r"|visit|dine|set"
    r"|take|travel|(?:see|check|search|look at)(?: \w+s| availability)?"
    r"|schedule|reserve|request|move|be (?!back|picked|collected)\w+))?"
    r"(?: it| that| (?:the|your) [\w-]+(?: call)?)?(?: off| for| to| set for)?\W*$)"
)
# A day or time after one of these is not the one wanted: "I fly at six", "before Friday".
_ASIDE = re.compile(
    r"(?:(?<!can )(?<!could )(?<!do )\b(?:i|we)\b(?!'d|'ll| (?:need|want|would|will|\w+ hoping))"
    r"|\b(?:my|our|before|after|born|except|but|by|since|last|happy|is|it's|was|came|went|broke|had"
    r"|\w+[^e]ed)\b)(?:(?! to )[^,.?!]){0,60}$",
    re.I,
)
# By the words that follow "what is your".
_FIXED = {
    r"e-?mail": Detail("email", r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+"),
    r"(?:phone|mobile|cell|callback|telephone)(?: phone)?(?: number|\W*$)"
    r"|number (?:to|can|should) (?:\w+ ){0,2}(?:reach|call|text)": Detail(
        "phone",
        rf"\b(?:phone|mobile|cell|my number|call|text|reach)\b[^\d.?]{{0,25}}?({_PHONE})",
        _PHONE,
    ),
    r"date of birth|birth ?date|dob": Detail(
        "(?:dob|date_of_birth)",
        rf"\b(?:(?:born|birth\w*|dob)\b\D{{0,12}}?|(?=.{{4,16}}\b19\d\d\b))({_BIRTH})",
        _BIRTH,
        can_change=False,
    ),
    r"zip|post(?:al)? ?code": Detail(
        "(?:zip|postcode|postal)",
        rf"(?:\b(?:zip|post)\D{{0,15}}?|(?=\b[a-z]\w+ \d[a-z]))({_POSTCODE})",
        _POSTCODE,
    ),
    r"address": Detail(
        "address",
        r"\b\d{1,5} (?:\w+ ){1,3}(?:street|st|avenue|ave|road|rd|lane|ln|drive|court|way"
        r"|boulevard|blvd|place|terrace)\b",
        lasts=2,
    ),
    r"(?:first and last )?name(?! of)": Detail(
        "(?:customer|guest|full|patient)_?name",
        rf"\b(?:my name is|my name's|this is|i'm|i am|under) ({_NAME})",
        rf"^(?:it's |it is )?({_NAME})",
        can_change=False,
    ),
    r"city": Detail("(?:city|location)", "", lasts=0),
    r"(?:day|date)s?" + _PLAINLY: Detail("date", _DAY_WANTED, lasts=0),
    r"time" + _PLAINLY: Detail("time", _TIME_WANTED, lasts=0),
    r"moment" + _PLAINLY: Detail("time", rf"(?:{_ANY_DAY}),? {_TIME_WANTED}", lasts=0),
    r"(?:slot|train|flight|showing)" + _PLAINLY: Detail("time", rf"\bthe ({_CLOCK})", lasts=0),
    r"destination(?=\?)": Detail("destination", rf"\b{_TRIP} to ((?-i:[A-Z][a-z]+))", lasts=0),
    r"origin(?=\?)": Detail("(?:origin|from)", "", lasts=0),
    r"message(?=\?)": Detail(
        "(?:text|message)",
        r"\b(?:tell|text|let) (?:the |my )?\w+ (?:know )?(?:that )?((?:i|we|the|my|to"
        r"|it)\b.{6,80})",
        lasts=0,
        can_change=False,
    ),
}
_AMOUNT = Detail(
    "amount",
    r"\b(?:pay|send|transfer|move|add|deposit|withdraw|donate|put) (?:\w+ )?"
    r"([$£€]\d[\d,]*(?:\.\d\d)?|(?:[\w-]+ ){1,3}(?:dollars|pounds|euros)"
    r"|(?:\d[\d,]+|(?:\w+ ){0,2}(?:hundred|thousand|(?:twen|thir|for|fif|six)ty))"
    r"(?= (?:from|to|into) ))",
    lasts=0,
    can_change=False,
)


def _is_an_aside(text: str, value: re.Match[str]) -> bool:
    is_a_subject = re.match(r"'s| (?:is|was|does|won|i )", text[value.end() :], re.I)
    return bool(is_a_subject or _ASIDE.search(text, max(value.start() - 80, 0), value.start(1)))


def may_ask(reply: str) -> bool:
    """A quick test that spares most replies a closer reading."""
    text = reply.lower()
    return any(topic in text for topic in _TOPICS) and any(cue in text for cue in _REQUESTS)


def detail_asked(clause: Clause) -> Detail | None:
    """The detail that this clause asks the user for."""
    text = clause.text
    if clause.conditional and not text.startswith("when "):
        return None
    if clause.question and (many := re.search(r"\bhow many (\w+)", text)):
        return _count(many[1])
    if clause.question and re.match(
        r"(?:how much(?: money)?|what amount) (?:(?:would|do|did) you (?:like|want) (?:me )?to"
        r"|should i|shall i) \w+( today)?\?",
        text,
    ):
        return _AMOUNT
    if "wh" in text:
        for wording, plainly in _IN_OTHER_WORDS.items():
            text = re.sub(wording, plainly, text)
    match = _ASKS.search(text)
    if not match or (match[2] and not clause.question):
        return None
    thing = match[1] or match[2]
    is_new, thing = thing.startswith("new "), thing.removeprefix("new ")
    if _OF_ANOTHER.search(thing):
        return None
    for ask, detail in _FIXED.items():
        if re.match(rf"{_SAME}(?:{ask})\b(?!')", thing):
            if is_new:  # "change it to jo@example.com"
                return Detail(
                    "new",
                    rf"(?<= to )(?:{detail.answer or detail.stated})",
                    lasts=0,
                    can_change=False,
                )
            return detail
    if is_new:
        return None
    if code := re.match(r"(?!card|\w+ed )(?:work )?([a-z]+) (number|id|code|reference)\b", thing):
        return _reference(*code.groups())
    if match[2] and (record := re.match(r"(order|booking|claim)(?:\?| (?:is|would|do) )", thing)):
        return _reference(record[1], "")._replace(lasts=0)
    return _by_its_name(thing)


def _by_its_name(thing: str) -> Detail | None:
    """Any other detail: "my reading is 48211" answers "What is your meter reading?"."""
    if whose := re.fullmatch(r"([a-z]+)'s name\?", thing):
        return Detail(whose[1], rf"\bmy {whose[1]}(?:,|'s name is)? ((?-i:[A-Z][a-z]+))", lasts=2)
    named = re.fullmatch(r"(?!card)([a-z]+ )?(?!number|code|name|address|date)([a-z]+)\?", thing)
    if not named:
        return None
    kind = rf"(?:{named[1] or ''})?{named[2]}"
    return Detail(named[2], rf"\b(?:my|the|our) {kind} is ((?-i:[A-Z][a-z]|\W?\d)[\w-]*)", lasts=1)


def _reference(kind: str, label: str) -> Detail:
    return Detail(
        kind.removesuffix("ing") + "(?:ing)?",
        rf"\b(?:{kind}|my {'ref(?:erence)?' if label == 'reference' else kind})"
        rf"(?: (?:number|id|code|reference|ref|no\.?|is|it's))*[ :,]+({_CODE})",
        rf"(?<!\w){_CODE}",
        can_change=False,
        unlabelled=_UNLABELLED if kind in _RECORDS else "",
    )


def _count(things: str) -> Detail | None:
    if re.fullmatch(_PEOPLE, things):
        stated = (
            rf"\b(?:(?:table for|party of) {_NUMBER}\b(?![:.]\d| ?[ap]m| o'clock)"
            rf"|{_NUMBER} (?:{_PEOPLE}|of us)\b)"
        )
        return Detail("party_size", stated, lasts=2)
    if things.endswith("s") and things.isalpha():
        return Detail(
            things,
            rf"\b(?<!have )(?<!has )(?<!got )(?<!our )(?<!my ){_NUMBER} (?:(?!for|and|to|of|with"
            rf"|[ap]m)[a-z]+ )?{things}?\b",
            lasts=1,
        )
    return None
