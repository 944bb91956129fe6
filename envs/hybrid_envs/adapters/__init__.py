"""Other libraries' environments as tasks, and our tasks as theirs."""
