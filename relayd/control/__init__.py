"""Peek, poke, spawn and stop: the machine that is acted on decides, and keeps the record."""
