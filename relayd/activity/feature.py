"""This module gives the store the event kind and table of agents' periods."""

from relayd.activity.periods import SCHEMA, AgentPeriod
from relayd.store.payloads import Feature

FEATURE = Feature((AgentPeriod,), ("agent_periods",), SCHEMA)
