"""This module tells what each failure of the NATS client means for a user."""

import logging
import ssl

import nats.errors
from nats.js.errors import APIError, NoStreamResponseError

from relayd_sync.broker.errors import (
    AGAIN,
    BrokerDown,
    BrokerError,
    BrokerFull,
    BrokerRefused,
    StreamMissing,
)
from relayd_sync.util.sockets import reason_for

# uvloop raises RuntimeError on a write to a connection that is already lost.
FAILURES = (nats.errors.Error, OSError, RuntimeError)

# These are JetStream's error codes.
UNAVAILABLE = 10008
NO_STREAM = 10059
NAME_IN_USE = 10058
WRONG_LAST_SEQUENCE = 10071
NO_MESSAGE = (10037, 10043, 10057)
NO_ROOM = (10002, 10023, 10026, 10027, 10028, 10047, 10077)
NOT_CLUSTERED = 10074
TOO_FEW_SERVERS = (10005, 10023)
NOT_ENABLED = (10039, 10076)

_GIVE_CERT = f"If it asks for a client certificate, {AGAIN} with --cert and --key."

# The way in which nats-py starts TLS makes the event loop give this warning at each clean close.
logging.getLogger("asyncio").addFilter(
    lambda record: not str(record.msg).startswith("returning true from eof_received()")
)


def _quoted(words: object) -> str:
    """The server's words, made safe to show."""
    text = str(words).removeprefix("nats: ").strip("' ")
    return "".join(each for each in text[:160] if each.isascii() and each.isprintable())


def is_leaderless(error: Exception) -> bool:
    """Whether the request was turned away for want of a leader, and so had no effect."""
    is_unavailable = isinstance(error, APIError) and error.err_code == UNAVAILABLE
    return is_unavailable or isinstance(error, NoStreamResponseError)


def explain(error: BaseException, url: str) -> BrokerError:
    broker, words = f"The broker at {url}", _quoted(error)
    if isinstance(error, APIError):
        words = _quoted(error.description)
        if error.err_code == NO_STREAM:
            return StreamMissing(f"{broker} has lost this team's stream.")
        if error.err_code in NO_ROOM or "insufficient" in words:
            return BrokerFull(f"{broker} is full ({words}).")
        if error.err_code in NOT_ENABLED or error.description is None:
            return BrokerRefused(
                f"{broker} has no JetStream for this account.",
                "Turn on `jetstream` in the server's configuration.",
            )
        if error.code == 400 and "peers" not in words:
            return BrokerRefused(f"{broker} refused a request ({words}).", "Check its limits.")
    elif isinstance(error, ssl.SSLCertVerificationError):
        return BrokerRefused(
            f"{broker} has a certificate that this node does not trust ({error.verify_message}).",
            f"Use a host name that is in the certificate, and {AGAIN} with --ca FILE.",
        )
    elif isinstance(error, ssl.SSLError) and not isinstance(error, ssl.SSLEOFError):
        return BrokerRefused(f"{broker} refused the TLS connection ({error.reason}).", _GIVE_CERT)
    elif isinstance(error, nats.errors.SecureConnWantedError):
        return BrokerRefused(f"{broker} does not offer TLS.", "Turn on `tls` in the server.")
    elif "permissions violation" in words.lower():
        return BrokerRefused(
            f"{broker} does not let this user publish or subscribe.",
            "Give the user the permissions that deploy/nats shows.",
        )
    elif "authorization" in words.lower() or "authentication" in words.lower():
        return BrokerRefused(f"{broker} refused this node's credentials.")
    elif isinstance(error, TimeoutError | NoStreamResponseError):
        words = "no answer"
    elif isinstance(error, OSError):
        words = reason_for(error)
    return BrokerDown(f"{broker} is down ({words or 'no answer'}).")


def explain_login(error: BaseException, url: str) -> BrokerError:
    """A server that rejects a client's certificate may hang up before its alert is read."""
    hung_up = isinstance(error, ConnectionResetError | BrokenPipeError | RuntimeError)
    if hung_up and url.startswith("tls:"):
        return BrokerRefused(f"The broker at {url} closed the TLS connection.", _GIVE_CERT)
    return explain(error, url)
