"""What git can tell about an agent's work, and the callers that the work left behind."""
