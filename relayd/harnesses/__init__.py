"""Each folder here is one built-in harness. relayd finds them only by their entry points."""
