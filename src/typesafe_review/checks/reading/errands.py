"""What the user has asked for, or agreed to, that a tool does and no call has done yet."""

from itertools import islice

from ...core.state import State
from .attempts import Ability, Record
from .results import Ending
from .vocabulary import Kinds, topics
from .wishes import exchanges, wish

# A request stays open while the agent asks for its details.
_EXCHANGES = 3


class Errand:
    """What the user has said since the last action, unless it was a question or a no.

    They may have `asked` outright, or only have told what is wrong: "the tap is dripping".
    """

    def __init__(self, state: State, record: Record) -> None:
        self._record = record
        self.topics: set[str] = set()
        self.kinds = Kinds()
        self.asked = self.agreed = False
        acted = [a.turn for a in record.attempts if a.acts and a.ending is not Ending.FAILED]
        since = record.turn - max(acted, default=0)
        for before, answer in islice(exchanges(state), min(since, _EXCHANGES)):
            said = wish(before, answer)
            if said.declines or said.wonders:
                break
            self.agreed |= said.agrees and not self.topics
            self.asked |= said.agrees or said.asks
            self.topics |= topics(said.text)
            self.kinds |= said.kinds
            if "?" not in before or "else" in before:
                break

    def tools(self, text: str) -> list[Ability]:
        """The tools for it. The agent's `text` may name what the user only described."""
        acting = [tool for tool in self._record.acting_tools if tool.surely_acts]
        told = topics(text)
        named = self.topics | told
        if self.asked:
            linked = [tool for tool in acting if tool.kinds & self.kinds or tool.topics & named]
            return linked or (acting if self.agreed else [])
        if not self.topics or any(attempt.acts for attempt in self._record.attempts):
            return []
        if any(map(str.isdecimal, self.topics)):  # a value to record: "my reading is 48211"
            return [tool for tool in acting if tool.topics & named]
        return [tool for tool in acting if tool.topics & (told - self.topics)]
