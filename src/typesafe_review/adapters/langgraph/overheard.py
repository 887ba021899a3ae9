"""What the chat models inside a call were really sent, whatever chain or middleware wraps them."""

from typing import Any

import attrs
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage


@attrs.frozen
class ModelRun:
    """One run of a chat model."""

    prompt: list[BaseMessage] = attrs.field(repr=False)
    tags: list[str]
    metadata: dict[str, Any]


class ModelRuns(BaseCallbackHandler):
    """Notes each run, so that the one behind a reply can be told from a planner's or a judge's."""

    run_inline = True
    ignore_chain = True

    def __init__(self) -> None:
        self._runs: dict[object, ModelRun] = {}
        self._writers: dict[str, object] = {}

    def behind(self, message: BaseMessage | None, run_id: object) -> ModelRun | None:
        """The run that wrote `message`, or that is still streaming as `run_id`."""
        if message is not None:
            run_id = next(filter(None, map(self._writers.get, _marks(message))), run_id)
        elif len(self._runs) == 1:  # structured output has no message
            (run_id,) = self._runs
        return self._runs.get(run_id)

    def on_chat_model_start(
        self, serialized: Any, messages: Any, *, run_id: Any, **more: Any
    ) -> None:
        self._runs[run_id] = ModelRun(
            messages[0], more.get("tags") or [], more.get("metadata") or {}
        )

    def on_llm_end(self, response: Any, *, run_id: Any, **_: Any) -> None:
        for generation in response.generations[0]:
            if message := getattr(generation, "message", None):
                self._writers |= dict.fromkeys(_marks(message), run_id)


def _marks(message: BaseMessage) -> list[str]:
    """What a reply is known by: its id, or after a parser only its text."""
    return [mark for mark in (message.id, message.text.strip()) if mark]
