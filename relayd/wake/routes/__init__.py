"""This package holds one adapter for each way of reaching an agent."""
