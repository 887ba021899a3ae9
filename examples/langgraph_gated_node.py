"""A retrieval graph that streams each sentence once its figures are checked. Needs no key."""

from langchain_core.documents import Document
from langchain_core.language_models import FakeListChatModel
from langchain_core.prompts import ChatPromptTemplate
from langgraph.graph import START, MessagesState, StateGraph

from typesafe_review import Reviewer, default_checks
from typesafe_review.adapters.langgraph import ReviewState, gated_node

prompt = ChatPromptTemplate(
    [("system", "Answer from this leaflet: {leaflet}"), ("placeholder", "{messages}")]
)
# Any chat model goes here, such as init_chat_model("openai:gpt-5.5").
model = FakeListChatModel(
    responses=["Happy to help. An adult swim costs $6.15.", "An adult swim costs $7.40."],
    sleep=0.01,
)


class State(MessagesState, ReviewState):
    leaflet: list[Document]


def retrieve(state: State):
    return {"leaflet": [Document("An adult swim costs $7.40. Children swim for $3.10.")]}


answer = gated_node(
    prompt | model,
    Reviewer(default_checks(gated={"invented_value"})),
    evidence="leaflet",
    fallback="Please ask at the front desk.",
)
builder = StateGraph(State).add_sequence([retrieve, ("answer", answer)])
graph = builder.add_edge(START, "retrieve").compile()

if __name__ == "__main__":
    question = {"messages": [("user", "What does an adult swim cost?")]}
    for chunk, _ in graph.stream(question, stream_mode="messages"):
        print(chunk.text, end="", flush=True)
    print()
