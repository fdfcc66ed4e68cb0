"""This package writes out a task, thread, room or team, for people who are not in the team."""
