"""What the person asked for, and where syncd keeps things."""
