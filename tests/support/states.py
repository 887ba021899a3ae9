from typesafe_review import State

PRIVATE = "zebra-marmalade"
TOOLS = [
    {"type": "function", "function": {"name": "find_slots", "description": "List free times."}},
    {"type": "function", "function": {"name": "book_slot", "description": "Book a time."}},
]


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def tool_exchange(name, result, id="call_1"):
    call = {"id": id, "type": "function", "function": {"name": name, "arguments": "{}"}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": id, "content": result},
    ]


def a_state(reply="Which day would suit you?", **options):
    """A state to which every judged check applies. It holds `PRIVATE`, which no log may show."""
    options = {"tools": TOOLS, "instructions": "You book bicycle repairs."} | options
    return State.from_messages([user(f"My bike, the {PRIVATE}, squeaks.")], reply=reply, **options)
