"""How a model does on rows, and how two models differ."""
