"""This package decides who may join a team, act as a seat, or control an agent."""
