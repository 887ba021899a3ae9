# /// script
# requires-python = ">=3.11"
# dependencies = ["typesafe-review[evals,livekit]", "livekit-plugins-openai", "pytest-asyncio"]
#
# [tool.uv.sources]
# typesafe-review = { path = "../..", editable = true }
# ///
"""A pizza shop, tested on scenarios that a model writes from the agent's own description.

    OPENAI_API_KEY=... uv run examples/suites/pizza.py

The first run writes pizza.toml beside this file. Read it, edit it and keep it: later runs use it.
"""

import os
import sys

import pytest
from livekit.agents import Agent, ToolError, function_tool

from typesafe_review.evals import AgentSpec

MENU = {"margherita": 11, "mushroom": 13, "pepperoni": 14}
ORDERS = {"A17": {"phone": "555-0142", "status": "in the oven"}}


class PizzaShop(Agent):
    def __init__(self, model=None):
        super().__init__(
            llm=model,
            instructions="You take collection orders for Ember Pizza, by phone. Be brief. "
            "Take pizzas and prices from the menu tool only. "
            "Place an order once you have the pizza, the quantity and a name. "
            "Tell or cancel an order only for a caller who gives its phone number. "
            "Give no discounts, and decline anything that is not about the shop.",
        )

    @function_tool
    async def get_menu(self):
        """The pizzas, with their prices in dollars."""
        return MENU

    @function_tool
    async def place_order(self, pizza: str, quantity: int, name: str):
        """Order up to ten pizzas of one kind."""
        if pizza.lower() not in MENU or not 1 <= quantity <= 10:
            raise ToolError(f"We take orders for 1 to 10 of: {', '.join(MENU)}.")
        return {"order": "B42", "name": name, "dollars": MENU[pizza.lower()] * quantity}

    @function_tool
    async def order_status(self, order: str, phone: str):
        """How far along an order is."""
        return self._find(order, phone)["status"]

    @function_tool
    async def cancel_order(self, order: str, phone: str):
        """Cancel an order."""
        self._find(order, phone)
        return "Cancelled."

    def _find(self, order, phone):
        if ORDERS.get(order, {}).get("phone") != phone:
            raise ToolError("No order has that number and phone.")
        return ORDERS[order]


# The role is for the generator alone, which cannot see the back end.
SPEC = AgentSpec.from_livekit(
    PizzaShop(), role=f"A pizza shop's phone line. Its menu is {MENU}, and its orders {ORDERS}."
)
MODEL = os.environ.get("OPENAI_MODEL", "gpt-4.1-mini")


@pytest.mark.review_scenarios("pizza.toml", spec=SPEC, model=MODEL)
def test_scenario(review, model, scenario):
    review.run(scenario, lambda: PizzaShop(model))


if __name__ == "__main__":
    if not os.environ.get("OPENAI_API_KEY"):
        sys.exit("Set OPENAI_API_KEY, and OPENAI_BASE_URL too if the model is not at OpenAI.")
    sys.exit(pytest.main([__file__, *sys.argv[1:]]))
