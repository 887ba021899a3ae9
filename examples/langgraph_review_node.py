"""Observe a model node, and send it back to put a wrong price right. Needs no key."""

from langchain_core.language_models import FakeListChatModel
from langgraph.graph import END, START, MessagesState, StateGraph

from typesafe_review import Reviewer, default_checks
from typesafe_review.adapters.langgraph import (
    ReviewState,
    review_node,
    route_review,
    with_correction,
)

PROMPT = "You answer questions about the town pool. An adult swim costs $7.40."
# Any chat model goes here, such as init_chat_model("openai:gpt-5.5").
model = FakeListChatModel(responses=["An adult swim costs $6.15.", "Sorry, it costs $7.40."])


class State(MessagesState, ReviewState):
    pass


def answer(state: State):
    return {"messages": [model.invoke([("system", PROMPT), *with_correction(state)])]}


builder = StateGraph(State)
builder.add_node("answer", answer)
builder.add_node("review", review_node(Reviewer(default_checks()), instructions=PROMPT))
builder.add_edge(START, "answer")
builder.add_edge("answer", "review")
builder.add_conditional_edges("review", route_review, {"correct": "answer", "done": END})
graph = builder.compile()

if __name__ == "__main__":
    state = graph.invoke({"messages": [("user", "What does an adult swim cost?")]})
    for message, verdict in zip(state["messages"][1:], state["verdicts"], strict=True):
        print(f"{message.text}  [{verdict['status']}]")
