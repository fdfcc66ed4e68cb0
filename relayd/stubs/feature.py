"""This module gives the store the event kind and the table of erasures."""

from relayd.store.payloads import Feature
from relayd.stubs.events import SCHEMA, EventErased
from relayd.stubs.pending import erase_arrivals

FEATURE = Feature((EventErased,), ("erasures",), SCHEMA, after_ingest=erase_arrivals)
