"""The built-in checks on a reply, one module per family."""
