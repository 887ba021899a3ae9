"""What a client on `stream_mode="messages"` gets: nothing of a draft, and accepted text once."""

import json
import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager, CallbackManager
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolMessage
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.constants import TAG_NOSTREAM
from langgraph.graph import message as graph_messages

from .overheard import ModelRun

# LangGraph's handler is private, so it is known by name. Should the name change, the tag still
# hides drafts, and the accepted message is streamed whole as the node's output.
_STREAM = "StreamMessagesHandler"

logger = logging.getLogger("typesafe_review")


@contextmanager
def configured(config: RunnableConfig) -> Iterator[None]:
    """Make this the config of every runnable that is called inside."""
    token = var_child_runnable_config.set(config)
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


def heard_by(handler: BaseCallbackHandler) -> AbstractContextManager[None]:
    """Tell this handler of every model call made inside."""
    config, callbacks = _copy_of_callbacks()
    callbacks.add_handler(handler)
    return configured({**config, "callbacks": callbacks})


def unstreamed() -> AbstractContextManager[None]:
    """Keep every model call made inside, a judge's too, out of the `messages` stream."""
    config, callbacks = _copy_of_callbacks()
    for handler in _streams(callbacks):
        callbacks.remove_handler(handler)
    callbacks.add_tags([TAG_NOSTREAM])
    return configured({**config, "callbacks": callbacks})


def _copy_of_callbacks() -> tuple[RunnableConfig, BaseCallbackManager]:
    config = var_child_runnable_config.get() or RunnableConfig()
    given = config.get("callbacks") or []
    return config, CallbackManager(given[:], given[:]) if isinstance(given, list) else given.copy()


def _streams(callbacks: BaseCallbackManager) -> list[BaseCallbackHandler]:
    return [h for h in callbacks.handlers if any(c.__name__ == _STREAM for c in type(h).__mro__)]


def is_text(block: Any) -> bool:
    """Whether a content block is part of `message.text`."""
    return isinstance(block, str) or block.get("type") == "text"


class Client:
    """The `messages` stream of the node that is running.

    Chunks carry the id of the message that the node will return, so LangGraph does not stream that
    message again.
    """

    def __init__(self) -> None:
        self._config, callbacks = _copy_of_callbacks()
        # The subclass behind `stream_events` takes whole messages from a node, but no chunks.
        self.is_listening = {type(h).__name__ for h in _streams(callbacks)} == {_STREAM}
        self._has_text = False
        self._labels: dict[str, Any] = {}

    def speak_for(self, run: ModelRun | None) -> None:
        """Give chunks the tags and metadata of the model's own, by which clients choose."""
        if run is not None:
            tags = [t for t in run.tags if t != TAG_NOSTREAM and not t.startswith("seq:step")]
            self._labels = run.metadata | ({"tags": tags} if tags else {})

    def say(self, text: str, id: str) -> None:
        """Send accepted text ahead of its message."""
        self._has_text = True
        self._push(AIMessageChunk(content=text, id=id))

    def finish(self, message: AIMessage) -> None:
        """Send all of the accepted message that `say` has not."""
        if not self.is_listening:
            return
        content = message.content
        if self._has_text:
            content = "" if isinstance(content, str) else [b for b in content if not is_text(b)]
        calls = [
            tool_call_chunk(
                name=call["name"],
                args=json.dumps(call["args"], default=str),
                id=call["id"],
                index=i,
            )
            for i, call in enumerate(message.tool_calls)
        ]
        kept = ("id", "name", "additional_kwargs", "response_metadata", "usage_metadata")
        fields = {name: getattr(message, name) for name in kept}
        self._push(
            AIMessageChunk(content=content, tool_call_chunks=calls, chunk_position="last", **fields)
        )

    def show(self, refusal: ToolMessage) -> None:
        """Send a refusal as content blocks, since LiveKit speaks any content that is a string."""
        if self.is_listening:
            blocks = [{"type": "text", "text": refusal.content}]
            self._push(refusal.model_copy(update={"content": blocks}))

    def _push(self, message: BaseMessage) -> None:
        try:
            metadata = {**self._labels, **self._config["metadata"]}
            with configured({**self._config, "metadata": metadata}):
                graph_messages.push_message(message, state_key=None)
        except Exception as error:
            logger.warning("A message could not be streamed (%s).", type(error).__name__)
