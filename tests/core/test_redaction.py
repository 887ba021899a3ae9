import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from typesafe_review.core.redaction import mask

# Dummies, put together here so that no scanner takes this file for a leak.
BODY = "q7Lm2Xc9Vb4Nz8Rt5Yw1Kd6Hs3Jf0Gp2Ua7E"
SHAPED = [
    *(prefix + BODY for prefix in ("ghp_", "sk-", "sk-ant-api03-", "xoxb-", "AIza", "hf_", "npm_")),
    "sk_live_" + BODY,
    "AKIA" + BODY[:16].upper(),
    f"eyJ{BODY}.eyJ{BODY}.{BODY}",
]
LABELLED = [
    "password={}",
    "Password: {}",
    "My password is {}.",
    "export AWS_SECRET_ACCESS_KEY={} && deploy",
    "STRIPE_KEY='{}'",
    "PGPASSWORD={} psql",
    '{{"api_key": "{}", "n": 1}}',
    "{{'clientSecret': '{}'}}",
    'config["token"] = "{}"',
    "db_pass: {}\nport: 5432",
    "Server=db;Pwd={};Trusted=no",
    "https://example.com/feed?access_token={}&page=2",
    "postgres://admin:{}@db.example.com/app",
    "redis://:{}@cache",
    "curl -H 'Authorization: Bearer {}' example.com",
    "Authorization: Basic {}",
    "curl -H 'X-Api-Key: {}'",
    "Cookie: session={}; theme=dark",
    "curl -u deploy:{} example.com",
    "tool --password {} --verbose",
    "tool --api-key={}",
    "mysql -u root -p{} shop",
    "redis-cli -h cache -a {} ping",
    "docker login -u me -p {}",
    "-----BEGIN RSA PRIVATE KEY-----\n{0}\n{0}==\n-----END RSA PRIVATE KEY-----",
    "-----BEGIN PRIVATE KEY-----\n{}",
]


@pytest.mark.parametrize("text", SHAPED)
@given(before=st.text(" \n\"'=:(é\ud800", max_size=4), after=st.sampled_from(["", ".", " x", '"']))
def test_a_known_shape_is_masked_anywhere(text, before, after):
    masked = mask(before + text + after)
    assert text[-12:] not in masked
    assert "[masked " in masked


@pytest.mark.parametrize("template", LABELLED)
@pytest.mark.parametrize("wrap", [str, lambda text: json.dumps({"command": text})])
def test_a_labelled_value_is_masked_also_inside_json_text(template, wrap):
    masked = mask(wrap(template.format("tr0ub4dor3x")))
    assert "tr0ub4dor3x" not in masked
    assert mask(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "Your password is too short. Reset the password to continue.",
        "Password: must have eight characters",
        "The passenger's boarding pass: 4471, key: B12",
        "API_KEY=$OPENAI_API_KEY TOKEN=${CI_TOKEN} SECRET=<your secret> PASSWORD=****",
        "api_key='your-api-key-here'",
        "token = get_token(user)",
        "password = self.password",
        "def login(password: str, token: str | None = None):",
        "if token == expected1:",
        '{"max_tokens": 4096, "next_page_token": "abc123def", "token": null}',
        "Authorization: required for refunds",
        "the bearer of good news",
        "https://example.com:8443/a@b and docker run -u 1000:1000 app",
        "task-management-and-planning-board-2031",
        "order 7f3c2a10-9b7e-4c55-8a31-0d2e6f4b9c11, call_Xy12Ab34Cd56Ef78Gh90",
        "PWD=/home/me/project",
    ],
)
def test_what_is_no_secret_stays(text):
    assert mask(text) == text


def test_equal_secrets_get_equal_masks_even_where_one_stands_bare():
    state = {"said": "password=hunter2x, token=otter9931", "reply": ["I have hunter2x."]}
    assert mask(state) == {
        "said": "password=[masked password #1], token=[masked token #2]",
        "reply": ["I have [masked password #1]."],
    }


def test_fields_are_masked_by_name_and_the_input_is_left_alone():
    state = {"user": {"password": "open sesame", "passcode": 4821, "name": "Ada"}, SHAPED[0]: 1}
    assert mask(state) == {
        "user": {
            "password": "[masked password #1]",
            "passcode": "[masked password #2]",
            "name": "Ada",
        },
        "[masked github_token #3]": 1,
    }
    assert state["user"]["password"] == "open sesame"


@given(st.lists(st.sampled_from([*LABELLED, "\\", '"', "\0", "İ", "key", " ", "="])).map("".join))
def test_masking_takes_any_text(text):
    assert SHAPED[0] not in mask(f"{text}\n{SHAPED[0]}")
