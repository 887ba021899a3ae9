"""An agent whose claim of a booking is held back until it has really booked. Needs no key."""

from langchain.agents import create_agent
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage

from typesafe_review import Reviewer, default_checks
from typesafe_review.adapters.langgraph import ReviewMiddleware


class ScriptedModel(FakeMessagesListChatModel):
    def bind_tools(self, tools, **options):
        return self


def book_lane(day: str) -> str:
    """Book a swimming lane."""
    return f"Lane 4 is booked for {day}."


# Any chat model goes here, such as "openai:gpt-5.5".
model = ScriptedModel(
    responses=[
        AIMessage("I've booked a lane for you."),
        AIMessage("", tool_calls=[{"name": "book_lane", "args": {"day": "Friday"}, "id": "1"}]),
        AIMessage("I've booked lane 4 for Friday."),
    ]
)
review = ReviewMiddleware(
    Reviewer(default_checks(gated={"unbacked_action"})),
    fallback="I couldn't make that booking. Please ask at the front desk.",
)
agent = create_agent(model, [book_lane], system_prompt="You book lanes.", middleware=[review])

if __name__ == "__main__":
    state = agent.invoke({"messages": [("user", "Book me a lane for Friday.")]})
    for message in state["messages"]:
        print(f"{message.type}: {message.text or message.tool_calls[0]['name'] + '(...)'}")
    print("drafts withheld:", sum(verdict["rejected"] for verdict in state["verdicts"]))
