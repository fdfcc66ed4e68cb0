"""This package wakes agents with notices, chooses their routes, and reports each seat's health."""
