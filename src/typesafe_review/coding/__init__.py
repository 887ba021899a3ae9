"""What only coding agents need. This file imports nothing, so that a hook starts quickly."""
