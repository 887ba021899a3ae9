"""Talks to the agent under test, whatever it is built on, and records its model."""
