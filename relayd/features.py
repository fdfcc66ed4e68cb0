"""This registry is the one place where lower layers learn of the features above them.

It holds names, not imports, so that a command loads only the features that it uses.
"""

# Each `Feature`, by the first word of its event kinds.
FEATURES = {
    "team": "relayd.teams.feature:FEATURE",
    "seat": "relayd.seats.feature:FEATURE",
    "scrub": "relayd.scrubbing.feature:FEATURE",  # It notes erased files before "file" drops them.
    "file": "relayd.files.feature:FEATURE",  # It confirms files before mail gives its receipts.
    "mail": "relayd.mail.feature:FEATURE",
    "room": "relayd.rooms.feature:FEATURE",
    "task": "relayd.tasks.feature:FEATURE",
    "agent": "relayd.activity.feature:FEATURE",
    "stub": "relayd.stubs.feature:FEATURE",
    "attention": "relayd.attention.feature:FEATURE",
}

# The feature whose events decide which other events count, and its `RosterRules`.
ROSTER_FEATURE = "team"
ROSTER_RULES = "relayd.teams.members:ROSTER_RULES"

# The function that admits a node which presents an invitation.
REDEEM_INVITATION = "relayd.access.invitations:redeem"

# The function by which a node that had left a team says that it is back.
RESUME_MEMBERSHIP = "relayd.access.membership:resume_membership"

# The function that finds the room of a message that is replied to, and whom the reply wakes there.
REPLY_AUDIENCE = "relayd.rooms.audience:reply_audience"

# The `FileCatalog` that says which files should move between nodes.
FILE_CATALOG = "relayd.files.catalog:CATALOG"

# The function that finds the files of a task's steps by the task's own id.
FILES_OF_TASKS = "relayd.tasks.attaching:files_of_tasks"

# Queries that find a row while the attachment `a` must stay on the node whose key is `?2`.
FILES_IN_USE = ("relayd.mail.tables:FILE_IN_USE", "relayd.tasks.tables:FILE_IN_USE")

# The SQL that creates the tables which are not derived from the log, and stay on this node.
LOCAL_TABLES = (
    "relayd_sync.storage.log:TABLES",
    "relayd_sync.transport.dials:TABLES",
    "relayd_sync.broker.settings:TABLES",
    "relayd.teams.directory:TABLES",
    "relayd.access.invitations:TABLES",
    "relayd.access.grants:TABLES",
    "relayd.seats.bindings:TABLES",
    "relayd.seats.auto_claim:TABLES",
    "relayd.files.demands:TABLES",
    "relayd.wake.budget:TABLES",
    "relayd.wake.notices:TABLES",
    "relayd.wake.reminders:TABLES",
    "relayd.wake.usage_limits:TABLES",
    "relayd.wake.alerts:TABLES",
    "relayd.control.audit:TABLES",
    "relayd.rooms.posts:TABLES",
    "relayd.workers.attempts:TABLES",
    "relayd.schedules.table:TABLES",
    "relayd.scrubbing.tables:TABLES",
)
