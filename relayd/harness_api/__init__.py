"""This package says what a harness (a program that runs an agent) is, and finds those installed."""
