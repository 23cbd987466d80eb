"""Bringing in the skills that agents and other tools hold."""
