"""What a client on `stream_mode="messages"` gets: nothing of a draft, and accepted text once."""

import json
import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import copy_context
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler, CallbackManager
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolMessage
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.constants import TAG_NOSTREAM
from langgraph.graph.message import push_message

# LangGraph's handlers are private, so they are known by name. Should the names change, the tag
# still hides drafts, and the accepted message is streamed whole as the node's output.
_CHUNK_STREAM = "StreamMessagesHandler"
_EVENT_STREAM = "StreamMessagesHandlerV2"  # takes whole messages from a node, but no chunks

logger = logging.getLogger("typesafe_review")


@contextmanager
def configured(config: RunnableConfig) -> Iterator[None]:
    """Make this the config of every runnable that is called inside."""
    token = var_child_runnable_config.set(config)
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


def unstreamed(*handlers: BaseCallbackHandler) -> AbstractContextManager[None]:
    """Keep every model call made inside, a judge's too, out of the `messages` stream."""
    config = var_child_runnable_config.get() or RunnableConfig()
    given = config.get("callbacks") or []
    callbacks = CallbackManager(given[:], given[:]) if isinstance(given, list) else given.copy()
    for handler in callbacks.handlers[:]:
        if type(handler).__name__ in (_CHUNK_STREAM, _EVENT_STREAM):
            callbacks.remove_handler(handler)
    for handler in handlers:
        callbacks.add_handler(handler)
    callbacks.add_tags([TAG_NOSTREAM])
    return configured({**config, "callbacks": callbacks})


def is_text(block: Any) -> bool:
    """Whether a content block is part of `message.text`."""
    return isinstance(block, str) or block.get("type") == "text"


class Client:
    """The `messages` stream of the node that is running.

    Chunks carry the id of the message that the node will return, so LangGraph does not stream that
    message again.
    """

    def __init__(self) -> None:
        callbacks = (var_child_runnable_config.get() or {}).get("callbacks")
        names = {type(handler).__name__ for handler in getattr(callbacks, "handlers", ())}
        self.is_listening = _CHUNK_STREAM in names and _EVENT_STREAM not in names
        self._context = copy_context()
        self._has_text = False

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
            self._context.run(push_message, message, state_key=None)
        except Exception as error:
            logger.warning("A message could not be streamed (%s).", type(error).__name__)
