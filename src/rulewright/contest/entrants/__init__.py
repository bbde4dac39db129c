"""Who competes, and with which settings."""
