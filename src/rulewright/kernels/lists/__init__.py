"""Learning and revising whole lists."""
