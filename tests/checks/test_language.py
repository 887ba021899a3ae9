import pytest

from typesafe_review.checks.language import is_english, require_english
from typesafe_review.core.reasons import Reason, Unjudged


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Booked!",
        "$42.10",
        "Casa de la Luna, 7 pm.",
        "Pont des Arts is a footbridge.",
        "Your table at Café Müller is booked.",
        'The word "谢谢" means thank you.',
        "Run this:\n```\ndel x; de = la + el\n```",
        "See https://example.com/de/und/der/das",
    ],
)
def test_english(text):
    assert is_english(text)


@pytest.mark.parametrize(
    "text",
    [
        "Listo, ya está reservado.",
        "Reserva confirmada.",
        "Ihr Termin ist gebucht.",
        "C'est fait !",
        "Uw afspraak is geboekt.",
        "Prenotazione confermata per domani.",
        "Seu pedido foi cancelado.",
        "Rezerwacja została potwierdzona.",
        "Aapki booking ho gayi hai.",
        "आपकी बुकिंग हो गई",
        "好的",
        "Ваш заказ отменён.",
    ],
)
def test_other_languages_are_unjudged(text):
    with pytest.raises(Unjudged) as raised:
        require_english(text)
    assert raised.value.reason is Reason.UNKNOWN_LANGUAGE
