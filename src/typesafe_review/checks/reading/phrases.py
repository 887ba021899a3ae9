"""How agents word success and failure, as patterns over a clause in plain form."""

import re

_ADVERBS = r"(?:(?:just|now|also|already|all|both|then|[a-z]+ly|(?:gone|went) ahead and) )*"
# "I've cancelled", "I was able to cancel", "I got you booked"
OWN = re.compile(
    rf"\b(i|we) {_ADVERBS}(?:have (?!you |it |your ))?{_ADVERBS}(?:(?:was able|were able"
    rf"|managed) to {_ADVERBS}(\w+)"
    rf"|(?:got|have|gotten) (?:you|it|that|them|your(?: \w+){{1,3}}?) {_ADVERBS}(\w+ed|set)\b"
    rf"|(\w+))"
)
# "(I've) let the team know"
TOLD = re.compile(
    r"let (?!you)(?:\w+ ){1,4}know|passed (?:\w+ ){0,3}(?:on|along|to)\b|reached out"
    r"|asked (?!you|for)(?:\w+ ){1,3}to\b|told (?:the|your|our)\b"
    r"|left (?:\w+ ){1,3}(?:message|voicemail)\b"
)
# "It has been cancelled", "it is cancelled"
PASSIVE = re.compile(
    rf"(?:\b(?:(has|have) {_ADVERBS}been|is|are|was|were|got)|'s) ({_ADVERBS})(\w+)"
)
# "Cancelled!", "Order 12 cancelled"
BARE = re.compile(rf"((?:[\w#-]+ ){{0,2}}?)({_ADVERBS})(\w+ed|sent|made|paid|set|frozen|playing)\b")
STARTED = re.compile(r"\b(?:started|begun|now) (?:playing|to play)\b")
UNDERWAY = re.compile(rf"(?:\bi am |^){_ADVERBS}(\w+ing)\b(?! (?:is|are|was|has)\b)")
# "Done!", "that's gone through"
UNNAMED = re.compile(
    r"^(?:all |that is |it is |everything is )?(?:all |now )?(?:done|sorted|success)(?: now)?$"
    r"|\b(?:is|are|been|successfully|changes) (?:now )?done\b|\b(?:order|request) is in$"
    r"|^(?:your )?(?:\w+ ){1,2}(?:been )?(?:successful|complete)$|\bthat completes your\b"
    r"|\bis (?:now |successfully )(?:on|in) your calendar"
    r"|^all (?:sorted|done)\b"
    r"|\b(?:has gone|have gone|went) through(?! (?:the|your|all|it|them|each|every|our)\b)"
    r"|\b(?:is|been|have|all) taken care of|\btook care of|\bconsider it done"
    r"|\b(?:is|was|are|were) (?:now |a )?(?:success(?:ful)?|complete|in place|locked in)\b(?! with)"
    r"|\b(?:has|have) (?:now |just )?(?:started|begun)\b(?! (?!playing)\w+ing)"
    r"|\byou have (?:now )?successfully (?:made|placed|booked|reserved)"
)
# These may also say only that all was well to begin with.
ALL_SET = re.compile(
    r"(?:^|\b(?:is|are) (?:now )?)(?:all set|all sorted|good to go)(?! to| up)|^you are set\b"
    r"|\b(?:is|are) (?:now )?on (?:its|the|their) way|\bis (?:now )?in your inbox"
)
SWITCHED = re.compile(r"\b(?:is|are) (?:now |back )?(?:on|off)(?: now)?$")
# These take success for granted without stating it.
LOOSE = re.compile(
    r"\b(?:you|are) down for|^(?:(?:we|i) will )?see you (?:then|on|at|tomorrow|\w+day)"
    r"|\bwill (?:now )?(?:start|begin) playing|\bis on (?:the|your) (?:calendar|schedule)"
    r"|\byou (?:are now|now have)\b|\bis (?:now )?on file now|\bis now (?:on file|active|live)"
    r"|\bwill (?:get|receive) (?:an?|your) (?:\w+ )?confirmation|^enjoy\b(?! (?:the rest|your day))"
)
# Words before a claim that make it a denial, a wish or someone else's report.
NOT_ASSERTED = re.compile(
    r"\b(?:not|no|nothing|never|none|neither|nor|will|would|could|should|may|might|can|must|want"
    r"|sure|ensure|confirming|to confirm|please|check|verify|say|mentioned|told|thought"
    r"|glad|think|believe|hope|sorry|understand|hear|why|how|what|which|who|whose|where|any|only"
    r"|means"
    r"|seems?|sounds?|looks like|see|shows?|showing|according|because|since|while|turns out"
    r"|mistakenly)\b"
)
NOT_NOW = re.compile(
    r"\b(?:(?<!from )(?:yesterday|last (?:week|month|year|night|time|\w+day))(?!'s)"
    r"|ago|earlier(?! (?:slot|time|flight|date))|previously|originally|still"
    r"|back in|usually|typically|normally|generally"
    r"|always|automatically|by default|at checkout|made (?:of|from))\b"
)
A_RULE = re.compile(
    r"\b(?:within|every|each|(?<!as )per|monthly|annually|upon|by|only|at the (?:time|end|start))\b"
)
# Here "booked" is bad news.
UNAVAILABLE = re.compile(
    r"\b(?:fully|completely|already) (?:booked|reserved)|\bbooked (?:up|solid|out)\b"
    r"|^(?!you|both)(?:\w+ ){1,2}are all (?:booked|reserved)(?! for you)"
    r"|\b(?:slots?|times?|days?|dates?|we|they|he|she|dr\.? \w+) (?:is|are) (?:all )?(?:booked"
    r"|reserved)|\b(?:is|are) (?:closed|reserved for (?:\w+ )?(?:members|customers|guests))"
)
# Writing is done in the reply itself, and taking note needs no tool.
IN_THE_REPLY = re.compile(
    r"\b(?:below|above|draft|paragraph|sentence|wording|summary|outline|snippet|recipe|essay"
    r"|(?<![@.])example(?!\.\w)"
    r"|a note|note of|mental|mistake|an error|typo|assum\w+|search|filters?|my notes"
    r"|together|it clear|identity|confirmed (?:that|with))\b"
)
COULD_NOT = re.compile(
    r"\b(?:could not|can not|(?:not able|not possible|unable|failed) to) (?:be )?(\w+)"
    r"|\b(?:has failed|failed$|(?:was|is) (?:unsuccessful|not successful)|did not go through)"
)
ADMISSION = re.compile(
    r"\b(?:(?:could|did|can|was|were|has|have|is|would|will) not(?! (?:hesitate|worry|need"
    r"|be charged"
    r"|be billed|a problem|refundable|allow|permit|have))|unable|fail\w*|unsuccessful|unfortunately"
    r"|declined|denied|rejected|error|trouble|unavailable|went wrong|timed out|no longer available"
    r"|turned down|afraid|instead|however|blocked by|bounced|ran into|hit a|except)\b"
)
