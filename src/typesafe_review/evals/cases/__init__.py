"""Scenarios, and how a case is played, judged and summed up."""
