"""Finding one rule."""
