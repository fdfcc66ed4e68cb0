"""`relayd demo`: a temporary fleet, and the story that is played on it."""
