"""The benchmark behind tools/bench. Each module of `GROUPS` in __main__ is a group of rows."""
