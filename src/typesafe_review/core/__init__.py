"""The pure core: values and decisions, with no I/O, clock or framework."""
