"""The geometry of PN space."""
