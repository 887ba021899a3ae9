"""Semantic lint: asks the judge about each function of some source files."""
