"""Reads a turn for the checks on actions, promises and questions: its words and its calls."""
