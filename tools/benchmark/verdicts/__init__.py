"""`tools/bench verdicts`: whether memtrace says rightly why the memory of a program grows."""
