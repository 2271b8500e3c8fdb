"""What an agent sees: an object for each kind of observation, and the action numbering."""
