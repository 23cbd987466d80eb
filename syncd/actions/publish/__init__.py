"""Giving a skill, or an edit of one, back to a repository."""
