"""This module gives the store the event kind and table of dismissals."""

from relayd.attention.dismissals import SCHEMA, ItemDismissed
from relayd.store.payloads import Feature

FEATURE = Feature((ItemDismissed,), ("dismissals",), SCHEMA)
