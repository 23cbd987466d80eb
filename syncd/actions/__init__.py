"""What the commands that change something do."""
