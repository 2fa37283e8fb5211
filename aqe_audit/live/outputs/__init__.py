"""Read back the tables and folders that a command wrote, and compare them between its runs."""
