"""These modules let a command hand its work to the daemon, and so start much sooner."""
