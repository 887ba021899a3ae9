"""A model behind an OpenAI-compatible endpoint, asked for JSON that fits a schema."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..core.reasons import Reason
from .base import JudgeError
from .client import Client
from .endpoint import Endpoint, setting

if TYPE_CHECKING:
    import aiohttp

DEFAULT_BASE_URL = "https://api.openai.com/v1"
_PATH = "/chat/completions"


class ChatModel:
    """`base_url` defaults to `OPENAI_BASE_URL`, and else to OpenAI.

    `OPENAI_API_KEY` belongs to that default address, so any other one gets only `api_key`. A
    `session` is used for async calls and never closed. Pickling leaves key and session behind.
    """

    def __init__(
        self,
        *,
        model: str,
        base_url: str | None = None,
        api_key: str | None = None,
        session: aiohttp.ClientSession | None = None,
    ) -> None:
        if not isinstance(model, str) or not model.strip():
            raise ValueError("model must be the name of a chat model.")
        usual = (setting(None, "OPENAI_BASE_URL") or DEFAULT_BASE_URL).rstrip("/")
        given = (base_url or "").strip().rstrip("/")
        self.model = model.strip()
        self.base_url = given or usual
        api_key = (api_key or "").strip() or None
        if self.base_url == usual:
            api_key = setting(api_key, "OPENAI_API_KEY")
        if not (api_key or given or usual != DEFAULT_BASE_URL):
            raise ValueError(
                "A chat model needs a key: set OPENAI_API_KEY, or pass base_url for a local server."
            )
        self.has_key = api_key is not None
        self._client = Client(Endpoint(self.base_url, api_key), session)

    async def complete(self, request: Mapping[str, Any]) -> dict[str, Any]:
        """One chat completion, or `JudgeError`. The caller cancels it when time is up."""
        return await self._client.post(_PATH, {"model": self.model, **request})

    def complete_sync(self, request: Mapping[str, Any], timeout: float) -> dict[str, Any]:
        """`complete` without a loop."""
        return self._client.post_sync(_PATH, {"model": self.model, **request}, timeout)

    async def warm_up(self) -> None:
        """Open a connection with a request that costs nothing."""
        await self._client.connect("/models")

    async def aclose(self) -> None:
        """Close our connections."""
        await self._client.aclose()

    def __repr__(self) -> str:
        return f"{type(self).__name__}(base_url={self.base_url!r}, model={self.model!r})"

    def __getstate__(self) -> dict[str, str]:
        return {"base_url": self.base_url, "model": self.model}

    def __setstate__(self, state: dict[str, str]) -> None:
        ChatModel.__init__(self, base_url=state["base_url"], model=state["model"])


def object_schema(properties: Mapping[str, Any]) -> dict[str, Any]:
    """The schema of an object with exactly these properties, as strict mode demands."""
    return {
        "type": "object",
        "properties": dict(properties),
        "required": list(properties),
        "additionalProperties": False,
    }


def json_request(task: str, data: object, schema: Mapping[str, Any]) -> dict[str, Any]:
    """A request that keeps the `task` apart from the `data`, which is someone else's text.

    It sets no temperature and no token limit, since some models refuse each way of doing so.
    """
    try:
        content = json.dumps(data, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError, RecursionError):
        raise JudgeError(Reason.UNREADABLE) from None
    # Local servers read chat-template markers, such as <|im_end|>, even inside a message.
    content = content.replace("<", "\\u003c").replace("[INST]", "\\u005bINST]")
    return {
        "messages": [{"role": "system", "content": task}, {"role": "user", "content": content}],
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "answer", "strict": True, "schema": schema},
        },
    }


def json_reply(completion: Mapping[str, Any]) -> dict[str, Any]:
    """The object that the model wrote. A refusal or a reply cut short raises `JudgeError`."""
    try:
        # Servers that take the schema as a hint let thoughts and a code fence through.
        text = completion["choices"][0]["message"]["content"].strip()
        if not text.startswith("{"):
            text = text.split("</think>", 1)[-1].strip().strip("`").removeprefix("json")
        reply = json.loads(text)
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
        reply = None
    if not isinstance(reply, dict):
        raise JudgeError(Reason.MALFORMED_RESPONSE)
    return reply
