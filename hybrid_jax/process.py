"""What is known of this process. Imports nothing, so that the command line can set it."""

# True in a process that only runs one of our commands. No other code can have replaced a function
# there, so the files on disk say what a program computes.
is_a_bare_command = False
