"""Start Spark in a worker process, and ask things of it."""
