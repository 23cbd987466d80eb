"""Skill folders on disk: reading them, and replacing them without losing anything."""
