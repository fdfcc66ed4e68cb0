"""This package holds tasks and handovers. They belong to the team, and replicate like mail."""
