"""This module gives freed memory back to the system."""

import ctypes

# Only glibc has this. It keeps what each thread has freed, such as a backup's buffers, for ever.
_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def return_free_memory() -> None:
    if _malloc_trim:
        _malloc_trim(ctypes.c_size_t(0))
