"""This package holds the permission prompts and questions at which agents here wait."""
