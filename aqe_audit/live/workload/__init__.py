"""A SQL workload: its files, its statements, and which of them may run."""
