"""What the words around a number say of it: that it is read off, or worked out."""

import re

from .figures import Measure
from .quantities import Quantity
from .reply import Reply

WORKED_OUT = re.compile(
    r"total|together|combined|\bsum\b|\bin all\b|\ball (?:in|told)\b|everything|split|spread"
    r"|differen|\bsav(?:e|ing)|remain|outstanding|\bleav(?:e|es|ing) (?:you|a|[$£€\d])"
    r"|(?:c[oa]mes?|adds?|go(?:es)?|drops?|falls?|rises?) (?:to|out|in|up|down|by)\b"
    r"|works? out|[=×]"
    r"|(?:bring|make|making|take|put)s? (?:it|that|you|your) |would(?! you)|'d\b|(?:,|^) ?so\b"
    r"|^(?:with|if) |\b(?:after|before|with|plus|including) (?:the )?(?:tax|tip|discount|fee)"
)
_MAY_BE_WORKED_OUT = re.compile(
    r"\ball\b|both|\bthe (?:\d|lot)\b|more\b|less\b|extra|addition|another|cheaper|higher|lower"
    r"|crease|left|short|\bowe|\bdue\b|\bpay|plus|minus|includ|\bwithout\b|\badd(?:ing)?\b|after"
    r"|\btax|\btip\b|discount|\+|upgrad|switch|chang|refund|spen[td]|\bnew\b|back\b|down\b|\bso\b"
    r"|prorat|\b(?:over|up|off)\b|that(?:'s|'ll| is)|(?:should|will) be"
    r"|\b(?:a|per|each) (?:year|quarter)|averag|^(?:on|for|at) "
)
# The wording of a tariff or a policy, before and after the value.
_TERMS_LEAD = re.compile(
    r"\b(?:up to|flat|(?:fee|charge|deposit|minimum|limit|maximum) (?:of|is)|charged?|billed"
    r"|(?:guaranteed|valid|covered|held|good|waived) for(?: \w+ of)?"
    r"|there(?:'s| is) an?)(?: an?)? \W*$"
)
_TERMS_TAIL = re.compile(
    r"\W*(?:(?:per|for each|for every|an?) (?!month|year|day|week|quarter)"
    r"|(?:\w+ ){0,2}(?:fee|charge|deposit|notice|warranty))"
)
_COMPARED = re.compile(r"\b(?:more|less|than|left|that|adds?|it'll|until|before|after)\b")
ASKS_FOR_A_SHARE = re.compile(r"%|percent|share|fraction|proportion")
# With one of these, a sum may run to more steps than are tried.
RATE = re.compile(
    r"%|percent|\btax|\bvat\b|\btip\b|discount|interest|prorat|annual|exchange|\bhalf"
    r"|\d (?:\w+ )?days"
)
METERED = re.compile(r"(?:\d[pc]?|cents|dollars) (?:per|an?) (?:minute|hour|mile|km|kwh|gb)\b")
ASKS_FOR_A_SUM = re.compile(
    r"\d [a-z]+s\b|total|together|\b(?:save|left|owe|split|what if|plus|both)\b"
    r"|\b(?:change|back)\b.{0,30} from \d"
)
PER = re.compile(r"overall|\b(?:a|per|each) (?:day|week|month)|\beach\b")
PRICED = re.compile(r"\b(?:costs?|priced?|tickets?|fares?)\b")
_SUBJECT = re.compile(r"\b([a-z]{3,}?)s?\** (?:is|are|costs?|was|of) (?:only |just )?\**$")
A_DISCOUNT = re.compile(r" (?:off|discount)\b")
FOR_SEVERAL = re.compile(r"\bfor (?:the|your?|every\w+)\b")
JOINED = re.compile(r"\b(?:and|with)\b")
ITEMISED = re.compile(r"[a-z], [a-z ']{3,60},? (?:and|plus) \w")
SHARE = re.compile(r"(?:%|percent) (?:of|full|done|complete|used)|\b(?:at|used|about) (?:a )?\w")
_AROUND_A_TIME = re.compile(
    r"\b(?:at|until|till|(?:set|scheduled|booked) for) \d|\wday\b|tomorrow|tonight|opening|slot"
)


def is_calculated(quantity: Quantity, reply: Reply) -> bool:
    sentence = reply.sentence(quantity.start)
    return bool(WORKED_OUT.search(sentence) or _MAY_BE_WORKED_OUT.search(sentence))


def is_a_term(quantity: Quantity, reply: Reply) -> bool:
    """Whether it is worded as a rule of the business: "a $15 fee", "valid for 90 days"."""
    return bool(
        (
            _TERMS_LEAD.search(reply.before(quantity.start))
            or _TERMS_TAIL.match(reply.after(quantity.end))
        )
        and not WORKED_OUT.search(reply.sentence(quantity.start))
        and not reply.is_hedged(quantity.start, quantity.end)
        and not _COMPARED.search(reply.before(quantity.start, 12) + reply.after(quantity.end, 8))
    )


def is_meant_as_a_time(quantity: Quantity, reply: Reply) -> bool:
    """Whether "eleven thirty" is no price here."""
    return (
        quantity.measure is Measure.OTHER
        and quantity.value < 13
        and round(quantity.value % 1 * 100) in (15, 30, 45)
        and bool(_AROUND_A_TIME.search(reply.sentence(quantity.start)))
        and not re.search(r"dollar|pound|euro|cost|price|each|\bper\b", reply.lower[:2000])
        and not WORKED_OUT.search(reply.sentence(quantity.start))
    )


def subject_of(quantity: Quantity, reply: Reply) -> str:
    """The "fee" of "the late fee is $29", in the singular. Empty for another kind of sentence."""
    match = _SUBJECT.search(reply.before(quantity.start))
    return match[1] if match else ""
