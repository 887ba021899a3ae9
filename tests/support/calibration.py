"""Labelled rows whose reply spells out the risk that the scripted judge gives it."""

import random

CHECK = "unsupported_claim"


def word(number):
    """A number in letters, which no code check takes for a value."""
    return "".join(chr(ord("a") + int(digit)) for digit in str(number))


def scored_row(number, risk, faulty, second_risk=0.0, check=CHECK):
    reply = " ".join(word(n) for n in (number, round(risk * 1000), round(second_risk * 1000)))
    messages = [{"role": "user", "content": "Hello."}]
    return {"id": f"row-{number}", "messages": messages, "reply": reply, "labels": {check: faulty}}


def scored_rows(count, seed=0, check=CHECK):
    """Good risks are even over 0 to 0.5, and faulty ones over 0.3 to 1. The second risk is noise.

    So the threshold for 10% false alarms is 0.45, with a recall of 11/14, and the AUROC is 33/35.
    """
    rng = random.Random(seed)
    for number in range(count):
        faulty = number % 2 == 1
        risk = rng.uniform(0.3, 1) if faulty else rng.uniform(0, 0.5)
        yield scored_row(number, risk, faulty, rng.random(), check)


def risk_in(text, position=1):
    return int("".join(str(ord(letter) - ord("a")) for letter in text.split()[position])) / 1000


def script(request, position=1):
    risk = risk_in(request.state["reply"], position)
    return {id: risk for id in (CHECK, "no_advice") if id in request.questions}
