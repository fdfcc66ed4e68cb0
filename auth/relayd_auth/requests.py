"""This module signs and verifies HTTP requests, as RFC 9421 describes."""

import datetime
import os
from collections.abc import Generator, Mapping
from typing import Any, NamedTuple

import httpx
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from http_message_signatures import (
    HTTPMessageSignaturesException,
    HTTPMessageSigner,
    HTTPMessageVerifier,
    HTTPSignatureKeyResolver,
    MappingKeyResolver,
    algorithms,
)

from relayd_auth.errors import Unauthenticated
from relayd_auth.keys import SigningKey

COVERED = ("@method", "@target-uri")
MAX_AGE = datetime.timedelta(seconds=60)
_HOW_TO_SIGN = (
    "Sign @method, @target-uri and any body's content-digest with Ed25519 (RFC 9421), "
    "with a current `created`, a new `nonce` and the public key in hex as `keyid`."
)


class SignRequests(httpx.Auth):
    """This httpx authentication signs each request with one key.

    A streamed body is not signed, so its route must take the body's hash in the query.
    """

    def __init__(self, key: SigningKey) -> None:
        self._key_id = key.public.hex()
        self._signer = HTTPMessageSigner(
            signature_algorithm=algorithms.ED25519,
            key_resolver=MappingKeyResolver(
                public_keys={}, private_keys={self._key_id: key.private}
            ),
        )

    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        is_whole = isinstance(request.stream, httpx.ByteStream)
        self._signer.sign(
            request,
            key_id=self._key_id,
            nonce=os.urandom(16).hex(),
            label="relayd",
            covered_component_ids=COVERED,
            body=(request.content or None) if is_whole else None,
        )
        yield request


class ReceivedRequest(NamedTuple):
    """This has the parts of an incoming request that a signature covers."""

    method: str
    url: str
    headers: Mapping[str, str]
    body: bytes


class Signer(NamedTuple):
    """This is the key that signed a request, and the request's nonce."""

    key: bytes
    nonce: str


class _HexKeyResolver(HTTPSignatureKeyResolver):
    def resolve_public_key(self, key_id: str) -> Ed25519PublicKey:
        return Ed25519PublicKey.from_public_bytes(bytes.fromhex(key_id))


class _AnyAgeVerifier(HTTPMessageVerifier):
    def validate_created_and_expires(self, sig_input: Any, max_age: Any = None) -> None:
        pass


def verify_request(request: ReceivedRequest, *, check_age: bool = True) -> Signer:
    """Say which key signed the request. Whether that key has any rights is the caller's matter."""
    kind = HTTPMessageVerifier if check_age else _AnyAgeVerifier
    verifier = kind(signature_algorithm=algorithms.ED25519, key_resolver=_HexKeyResolver())
    try:
        (result,) = verifier.verify(
            request, max_age=MAX_AGE, require_components=COVERED, body=request.body
        )
    except HTTPMessageSignaturesException as error:
        reason = str(error) or "it does not match the request"
        raise Unauthenticated(f"The signature is not valid: {reason}.", _HOW_TO_SIGN) from None
    if not result.nonce:
        raise Unauthenticated("The signature has no nonce.", _HOW_TO_SIGN)
    return Signer(bytes.fromhex(str(result.parameters["keyid"])), result.nonce)
