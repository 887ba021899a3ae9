"""Test an agent before it ships, and tune the checks on your own data."""
