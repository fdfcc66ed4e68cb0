"""One module for each family of commands. Each imports what is heavy only when it runs."""
