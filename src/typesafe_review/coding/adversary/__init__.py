"""A second pair of eyes: the reviewer of actions, messages and turns, and its two gates."""
