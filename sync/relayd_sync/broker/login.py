"""This module turns a saved login into the options of a NATS client."""

import os
import ssl
import tempfile
from collections import UserString
from typing import Any

from relayd_sync.broker.settings import BrokerLogin


def tls_context(login: BrokerLogin) -> ssl.SSLContext:
    context = ssl.create_default_context(cadata=login.ca)
    if login.cert:
        # The ssl module reads a key only from a file. This one is private and has no name.
        with tempfile.TemporaryFile() as file:
            file.write(f"{login.cert}\n{login.key or ''}".encode())
            file.flush()
            os.lseek(file.fileno(), 0, os.SEEK_SET)
            context.load_cert_chain(f"/dev/fd/{file.fileno()}", password="")
    return context


def client_options(url: str, login: BrokerLogin) -> dict[str, Any]:
    return {
        "user": login.user,
        "password": login.password,
        "token": login.token,
        "user_credentials": UserString(login.creds) if login.creds else None,
        "nkeys_seed_str": login.nkey,
        "tls": tls_context(login) if url.startswith("tls:") or login.ca or login.cert else None,
    }
