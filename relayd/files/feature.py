"""This module gives the store the event kinds and tables of files."""

from relayd.files import attachments, holders
from relayd.store.payloads import Feature

FEATURE = Feature(
    (holders.FilesHeld,),
    ("attachments", "attachment_targets", "file_holders"),
    attachments.SCHEMA + holders.SCHEMA,
    after_ingest=holders.confirm_files,
    on_erase=lambda node, stub: attachments.unregister(node, stub.pos),
    weights={"file.held": 0.2},  # It answers others' events, as a receipt does.
)
