"""`on_verdict` callbacks that show the reviewer at work."""

from .otel import OpenTelemetry
from .sink import JsonLinesSink

__all__ = ["JsonLinesSink", "OpenTelemetry"]
