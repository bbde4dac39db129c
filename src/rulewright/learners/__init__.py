"""The covering loop, its parts, and the named learners."""
