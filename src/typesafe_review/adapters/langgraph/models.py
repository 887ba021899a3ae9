"""Looks inside a runnable for its prompt template, its chat model and what is bound to it."""

from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import BasePromptTemplate
from langchain_core.runnables import Runnable, RunnableSequence, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase


def split_prompt(model: Runnable[Any, Any]) -> tuple[Any, Runnable[Any, Any]]:
    """The template of `prompt | model`, or None, and the rest.

    A closing `StrOutputParser` is left off, since the node returns a message.
    """
    if not isinstance(model, RunnableSequence):
        return None, model
    steps = model.steps
    template = steps.pop(0) if isinstance(steps[0], BasePromptTemplate) else None
    if len(steps) > 1 and type(steps[-1]) is StrOutputParser and is_chat_model(steps[-2]):
        steps.pop()
    return template, RunnableSequence(*steps) if len(steps) > 1 else steps[0]


def bound_options(model: Any) -> dict[str, Any]:
    """What `bind` and `bind_tools` added, such as `tools` and `response_format`."""
    if isinstance(model, RunnableBindingBase):
        return {**bound_options(model.bound), **model.kwargs}
    if isinstance(model, RunnableWithFallbacks):
        return bound_options(model.runnable)
    if isinstance(model, RunnableSequence):
        return {key: value for step in model.steps for key, value in bound_options(step).items()}
    return {}


def is_chat_model(model: Any) -> bool:
    """Whether the tokens that a call streams are its reply. In a chain they can be anything."""
    if isinstance(model, RunnableBindingBase):
        return is_chat_model(model.bound)
    if isinstance(model, RunnableWithFallbacks):
        return all(map(is_chat_model, model.runnables))
    return isinstance(model, BaseChatModel)
