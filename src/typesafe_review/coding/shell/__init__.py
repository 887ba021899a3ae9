"""Reads a shell command as the simple commands that it would run. Nothing here runs anything."""
