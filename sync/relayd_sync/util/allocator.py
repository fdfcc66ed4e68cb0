"""This module readies the C allocator for many large, short-lived buffers."""

from functools import cache


@cache
def keep_large_buffers() -> None:
    """glibc gives spare memory back to the system, and then pays for every page again.

    It keeps up to twice the largest block that it has freed, as mallopt(3) describes.
    """
    bytes(4 * 1024 * 1024)
