"""PN space."""
