"""Writing a task, thread, room or team out, for people who are not in the team."""
