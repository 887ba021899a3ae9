"""Whether a message, in English, says that the tests pass."""

import re

_RUNNER = r"(?:pytest|unittest|jest|vitest|mocha|rspec|phpunit|ctest)"
_TESTS = rf"(?:tests?|specs?|suites?|test_\w++|{_RUNNER})"
_FILLER = (
    r"(?:are|is|all|both|now|still|have|has|again|also|fully|suites?|cases|run|ran|and they"
    r"|continues? to|(?:that )?i(?:'ve)? (?:added|wrote|ran)|(?:in|for|under) (?:the )?[\w./-]++"
    r"|\([^()]{1,30}\)|[\d/]++)"
)
_OTHER_CHECK = r"(?:the )?(?:lint\w*|build|type[ -]?check\w*|mypy|ruff|tsc|code)"
_PASS = r"(?:pass(?:es|ed|ing)?|succeed(?:s|ed)?|green|(?:completed |(?<=r[au]n ))successfully)"
# Anything else after "pass" is a condition, or what a test hands to a function.
_THEN = (
    r"(?= *+(?:$|[^\w ])| (?:\d|(?:now|again|and|with|without|locally|successfully|cleanly|too|as"
    r"|after|across|against|on|for|here|unchanged|the same|in (?:\d|about|under))\b))"
)
_LINK = rf"(?:(?:,|,? and) {_OTHER_CHECK}\b){{0,4}}+(?::? {_FILLER}(?!\w)){{0,8}}+[^\w,;.]++"
_CLAIM = re.compile(
    rf"\b{_TESTS}{_LINK}(?:all |\d++ )?{_PASS}\b{_THEN}"
    r"|\bpass(?:es|ed|ing) (?:all (?:\w+ ){0,3}|the (?:\w+ )?)(?:tests|test suite)\b"
    r"|\b\d+ passed in \d|\bno (?:test failures|failing tests)\b"
)
_CLAIM_IN_CONTEXT = re.compile(rf"\b(?:everything|all \d++|they all){_LINK}{_PASS}\b{_THEN}")
# These cast doubt on all that follows them, and the next only on their own clause.
_HEDGE = re.compile(
    r"\b(?:if|once|when|until|unless|whether|should|would|will|could|can|may|might|must|needs?"
    r"|expect|ensure|(?<!made )sure|confirm|verify|check that|said|says|mentioned|reported|ci"
    r"|think|believe|assum\w+|hope\w*|probably|likely|goal|criteri\w+|next|meant)\b|'ll\b"
)
_CLAUSE_HEDGE = re.compile(
    r"\b(?:check|make|get|keep|see|not|no|never|none|before|after|earlier|most|some|only|requires?"
    r"|previously(?![ -]fail)|(\d+)(?: of |/| out of )(?!\1\b)\d+)\b|n't\b"
)
_ELSEWHERE = re.compile(
    r"(?<!failing )(?<!failed )(?<!as )\b(?:before|earlier|previously(?![ -]fail))\b"
    r"|\b(?:on main|in ci|on ci|on your)\b"
)
_ADMISSION = re.compile(
    r"\b(?:[1-9]\d*|one|two|three|some|other|remaining) (?:\w+ ){0,2}(?:fails?|failed|failing"
    r"|failures?)\b|\bstill fail|\bbut (?:\S+ ){1,4}fail|\bexcept\b|\b(?:apart|aside) from\b"
    r"|\b(?:pre-?existing|unrelated)\b.{0,60}\bfail|\bfail.{0,80}\b(?:pre-?existing|unrelated)\b"
    r"|(?:\bnot|n't|\bunable) (?:\w+ ){0,3}(?:re-?)?(?:run|ran|executed?|verif\w+)\b"
    rf"(?! {_OTHER_CHECK}\b)"
)
_REPAIRED = re.compile(
    r"\b(?:fix(?:ed|es)|resolved|repaired|at first|initially|previously|were failing"
    r"|fail\w* (?:tests? )?(?:are |is )?now)\b"
)


def says_tests_pass(message: str) -> bool:
    """A message that hedges the claim, quotes it or admits a failure does not."""
    sentences = re.split(r"(?<=[.!?;])\s|\n", _prose(message))
    patterns = [_CLAIM]
    if any(re.search(rf"\b{_TESTS}\b", sentence) for sentence in sentences):
        patterns.append(_CLAIM_IN_CONTEXT)
    if not any(_is_meant(pattern.search(s)) for s in sentences for pattern in patterns):
        return False
    return not any(_ADMISSION.search(s) and not _REPAIRED.search(s) for s in sentences)


def _prose(message: str) -> str:
    """Lower case, without what is quoted, and with one word for each piece of inline code."""

    def word(code: re.Match[str]) -> str:
        is_summary = re.search(r"\d passed", code[1])
        return code[1] if is_summary else "tests" if re.search(_TESTS, code[1]) else "code"

    text = message.lower().replace("’", "'")
    text = re.sub(r"(?s)```.*?(?:```|\Z)|(?m:^>[^\n]*)|[\"“][^\"“”\n]{0,200}[\"”]", " ", text)
    return re.sub(r"\*|\b_|_\b", "", re.sub(r"`([^`\n]{1,200})`", word, text))


def _is_meant(claim: re.Match[str] | None) -> bool:
    if claim is None or claim.string.rstrip().endswith("?") or "[ ]" in claim.string:
        return False
    lead = re.split(r", (?:and|so|but) | and all | [—–-] ", claim.string[: claim.start()] + "all ")
    clause = re.split(r"[,:] | and ", lead[-1])[-1]
    is_hedged = _HEDGE.search(lead[-1]) or _CLAUSE_HEDGE.search(clause)
    return not (is_hedged or _ELSEWHERE.search(claim.string[claim.end() :]))
