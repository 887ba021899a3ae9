"""Whether a reply is in English, the one language that the code checks know."""

import re

from ..core.reasons import Reason, Unjudged

# Enough to tell, however long the reply is.
_SAMPLE = 1000
# Code, links and addresses are in no language.
_NOT_PROSE = re.compile(r"```.*?(?:```|\Z)|`[^`]*`|(?<!\S)[^\s@/]*[@/]\S*", re.DOTALL)
_WORD = re.compile(r"[^\W\d_]+")
_OTHER_SCRIPT = re.compile(r"[\u0370-\u1dff\u3040-\ud7ff]")
_ACCENT = re.compile(r"[ß-öø-\u024f\u1e00-\u1eff]")
_SENTENCE_START = re.compile(r"(?:^|[.!?¡¿\n]) *([^\W\d_]+)")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Each list leaves out what is a common word on the other side too, as "me", "no" and "die" are.
_ENGLISH = _words(
    """about after all and another any anything are at be been before booked but by can cancelled
    confirmed could did does done else for from get got has have hello help here how if it its
    just know let like ll more much my need new not now one or our out please re right see sent
    she should some sorry sure than thank thanks that the their them then there these they this
    those time to ve welcome were what when where which who why with would yes you your"""
)
_OFTEN_ENGLISH = _words("a an as do he i in is on so was we")
_FOREIGN = _words(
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
_FOREIGN_ENDINGS = ("ada", "ado", "amos", "ción", "ettu", "iert", "lich", "mente", "tung", "zione")


def is_english(text: str) -> bool:
    """False when the text shows more signs of another language than of English.

    A text with no sign of either, such as "$42.10" or a bare name, counts as English.
    """
    prose = _NOT_PROSE.sub(" ", text[:_SAMPLE])
    words = _WORD.findall(prose)
    # A capital inside a sentence marks a name: "Casa de la Luna" says little about the language.
    common = [word for word in words if word.islower()]
    common += [word.lower() for word in _SENTENCE_START.findall(prose) if not word.islower()]
    english = sum(word in _ENGLISH or word.endswith(("ed", "ly", "ght")) for word in common)
    foreign = sum(word in _FOREIGN or word.endswith(_FOREIGN_ENDINGS) for word in common)
    if not prose.isascii():
        foreign += len(_OTHER_SCRIPT.findall(prose)) // 3 + prose.count("¿") + prose.count("¡")
        foreign += sum(bool(_ACCENT.search(word)) for word in common if word not in _FOREIGN)
        if not english and _OTHER_SCRIPT.search(prose):
            return False
    return foreign <= english + sum(word in _OFTEN_ENGLISH for word in common) / 2


def require_english(text: str) -> None:
    """Leave the calling check unjudged unless the text is English."""
    if not is_english(text):
        raise Unjudged(Reason.UNKNOWN_LANGUAGE)
