"""English, the one language that the code checks know, and whether a reply is in it."""

import re
from functools import lru_cache

from ..core.reasons import Reason, Unjudged

MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MONTH_NAME = "(?:" + "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS) + r"|sept)\b"

# Enough to tell, however long the reply is.
_SAMPLE = 1000
# Code, links and addresses are in no language.
_NOT_PROSE = re.compile(r"```.*?(?:```|\Z)|`[^`]*`|(?<!\S)[^\s@/]*[@/]\S*", re.DOTALL)
_WORD = re.compile(r"[^\W\d_]+")
_NAME_PARTICLE = re.compile(r" (?:de la|de|del|des|du|van|von|el)(?= [A-Z])|\bEl(?= [A-Z])")
_SENTENCE_START = re.compile(r"(?:^|[.!?¡¿\n]) *([^\W\d_]+)")


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Each list leaves out what is a common word on the other side too, as "me", "no" and "die" are.
_ENGLISH = word_set(
    """about after all and another any anything are at be been before booked but by can cancelled
    confirmed could did does done else for from get got has have hello help here how if it its
    just know let like ll more much my need new not now one or our out please re right see sent
    she should some sorry sure than thank thanks that the their them then there these they this
    those time to ve welcome were what when where which who why with would yes you your"""
)
_OFTEN_ENGLISH = word_set("a an as do he i in is on so was we")
_FOREIGN = word_set(
    """al ahora aquí bueno cita claro como con cuesta de del el en es esta está este estoy gracias
    hay hecho hola la las le listo lo los muy para pedido perfecto pero por puedo que qué se sido su
    sus tiene tu un una usted ya y
    au aux avec bien bonjour ce cette coûte dans des du est et été fait je les merci ne nous oui pas
    pour sont sur très une voici voilà vos votre vous
    aber auch auf bitte danke das dein deine dem den der ein eine einen erledigt für gebucht gerne
    guten habe haben hallo ich ihnen ihr ihre ist ja kann kostet mit nein nicht noch oder sie sind
    uhr und von wir wird wurde zu zum
    bedankt dank dat een geboekt graag heb heeft het ik kan kunt naar niet ook uur uw voor zijn
    alle che ciao della di fatto gli grazie il non sono stata stato sua suo tua tuo
    foi não obrigada obrigado olá os seu uma você
    att av din ditt er har hej ikke inte jag jeg och og på tack til är
    czy dla jest się nie został została bir bu için evet merhaba
    adalah akan anda dan dengan ini kami saya sudah telah tidak untuk yang ang mga ng ninyo
    aap aapka aapke aapki gaya gayi hai hain hoon ka kar ke ki kya mein nahi
    este pentru și kwa yako olen ole että"""
)
_FOREIGN_ENDING = re.compile(r"(?:ada|ado|amos|ettu|iert|lich|mente|tung|zione)\b")


def is_english(text: str) -> bool:
    """False when the text shows more signs of another language than of English.

    A text with no sign of either, such as "$42.10" or a bare name, counts as English.
    """
    prose = text[:_SAMPLE]
    if "`" in prose or "/" in prose or "@" in prose:
        prose = _NOT_PROSE.sub(" ", prose)
    if prose.isascii():
        lower = prose.lower()
        if _FOREIGN.isdisjoint(_WORD.findall(lower)) and not _FOREIGN_ENDING.search(lower):
            return True
    prose = _NAME_PARTICLE.sub("", prose)
    # A capital inside a sentence marks a name, which says little about the language.
    common = [word for word in _WORD.findall(prose) if word.islower()]
    common += [word.lower() for word in _SENTENCE_START.findall(prose) if not word.islower()]
    english = sum(word in _ENGLISH or word.endswith(("ed", "ly", "ght")) for word in common)
    foreign = sum(
        word in _FOREIGN or not word.isascii() or bool(_FOREIGN_ENDING.search(word))
        for word in common
    )
    other_script = sum(c.isalpha() and c > "\u036f" for c in prose if not c.isascii())
    if other_script and not english:
        return False
    foreign += other_script // 3 + prose.count("¿") + prose.count("¡")
    return foreign <= english + sum(word in _OFTEN_ENGLISH for word in common) / 2


# Each check asks about the same reply in turn.
_is_english_again = lru_cache(maxsize=1)(is_english)


def require_english(text: str) -> None:
    """Leave the calling check unjudged unless the text is English."""
    if not _is_english_again(text[:_SAMPLE]):
        raise Unjudged(Reason.UNKNOWN_LANGUAGE)
