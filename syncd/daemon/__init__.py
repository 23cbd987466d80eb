"""Passes for ever: on a schedule, and on file events."""
