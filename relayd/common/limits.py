"""This module holds the limits of a message. A thin command reads them, so this imports nothing."""

MAX_BODY_BYTES = 1024 * 1024
MAX_SUBJECT = 200
MAX_SUMMARY = 1000
MAX_RECIPIENTS = 1000
MAX_SEND_KEY = 200
MAX_ATTACHMENTS = 100
MAX_FILE_NAME = 200
