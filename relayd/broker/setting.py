"""This module checks a broker's URLs and login. No error repeats them, since they hold secrets."""

import re
import ssl
from urllib.parse import unquote, urlsplit

import msgspec

from relayd_auth.errors import BadInput, TooLarge
from relayd_sync.broker.extra import require_nats
from relayd_sync.broker.login import tls_context
from relayd_sync.broker.settings import MAX_CREDENTIAL_BYTES, BrokerLogin, BrokerSetting

MAX_SERVERS = 16
_DEFAULT_PORT = 4222
_HOST = re.compile(r"(?:[a-z0-9_-]{1,63}\.){0,16}[a-z0-9_-]{1,63}\.?|[0-9a-f:.]{2,45}")
_SEED = re.compile(r"^SU[A-D][A-Z2-7]{55}$", re.MULTILINE)
_CREDS = re.compile(r"BEGIN NATS USER JWT-+\n[\w.-]+\n.*BEGIN USER NKEY SEED-+\nSU", re.DOTALL)
_GIVE_A_URL = "Give nats://HOST:PORT or tls://HOST:PORT, and join several with commas."


def make_setting(url: str, login: BrokerLogin) -> BrokerSetting:
    """Credentials inside a URL move to the login."""
    require_nats()
    given = {name: _tidy(name, text) for name, text in msgspec.to_builtins(login).items()}
    urls: dict[str, None] = {}
    for each in url.split(","):
        plain, inside = _parse_url(each.strip())
        urls[plain] = None
        for name, value in inside.items():
            if given.setdefault(name, value) != value:
                raise BadInput(f"Two different values were given for the {name}.", "Give one.")
    if len(urls) > MAX_SERVERS:
        raise TooLarge(f"A broker has at most {MAX_SERVERS} URLs.", "Name fewer of its servers.")
    if "nkey" in given:
        given["nkey"] = _seed(given["nkey"], "nkey")
    login = BrokerLogin(**given)
    _check_credentials(login)
    _check_certificates(login)
    # One server without TLS would get the password in the clear.
    if login.ca or login.cert or any(each.startswith("tls:") for each in urls):
        urls = dict.fromkeys(f"tls:{each.partition(':')[2]}" for each in urls)
    return BrokerSetting(tuple(urls), login)


def _tidy(name: str, text: str) -> str:
    if len(text) > MAX_CREDENTIAL_BYTES:
        raise TooLarge(f"The {name} is over {MAX_CREDENTIAL_BYTES:,} bytes.", "Check the file.")
    tidy = "\n".join(filter(None, map(str.strip, text.removeprefix("\ufeff").splitlines())))
    if not tidy or re.search("[\0\ud800-\udfff]", tidy):
        raise BadInput(f"The {name} is empty, or is not text.", "Check the file.")
    return tidy


def _parse_url(url: str) -> tuple[str, dict[str, str]]:
    try:
        parts = urlsplit(url if "://" in url else f"nats://{url}")
        host, port = parts.hostname or "", _DEFAULT_PORT if parts.port is None else parts.port
    except ValueError:
        raise BadInput("The broker's URL has a bad host or port.", _GIVE_A_URL) from None
    if parts.scheme not in ("nats", "tls"):
        raise BadInput("The broker's URL must start with nats:// or tls://.", _GIVE_A_URL)
    has_more = parts.path.strip("/") or parts.query or parts.fragment
    if not (_HOST.fullmatch(host) and port and url.isprintable()) or has_more:
        raise BadInput("The broker's URL must hold a host, a port and no more.", _GIVE_A_URL)
    inside = {}
    if parts.password:
        inside = {"user": unquote(parts.username or ""), "password": unquote(parts.password)}
    elif parts.username:
        inside = {"token": unquote(parts.username)}
    return f"{parts.scheme}://{f'[{host}]' if ':' in host else host}:{port}", inside


def _seed(text: str, name: str) -> str:
    if found := _SEED.search(text):
        return found[0]
    raise BadInput(f"The {name} file holds no user's seed.", "A seed is one line that starts SU.")


def _check_credentials(login: BrokerLogin) -> None:
    if bool(login.user) != bool(login.password):
        raise BadInput("A user and a password go together.", "Give --user and --password-file.")
    if sum(map(bool, (login.user, login.token, login.creds, login.nkey))) > 1:
        raise BadInput(
            "More than one kind of credential was given.",
            "Give one of a user and password, a token, a creds file and an nkey.",
        )
    if login.creds:
        if not _CREDS.search(login.creds):
            raise BadInput(
                "The creds file lacks a user's JWT or seed.", "Give the file that `nsc` wrote."
            )
        _seed(login.creds, "creds")


def _check_certificates(login: BrokerLogin) -> None:
    if login.key and not login.cert:
        raise BadInput("A client's key needs its certificate.", "Give --cert as well.")
    for part, cause in (
        (BrokerLogin(ca=login.ca), "The authority's file holds no certificate"),
        (login, "The client's certificate and key cannot be read, or are not a pair"),
    ):
        try:
            tls_context(part)
        except (ssl.SSLError, TypeError, ValueError):
            raise BadInput(f"{cause}.", "Give PEM files, with no passphrase.") from None
