import datetime

import httpx
import pytest

from relayd.access import grants
from relayd.seats.caller import Caller
from relayd_auth.errors import Unauthenticated
from relayd_auth.keys import SigningKey
from relayd_auth.requests import COVERED, ReceivedRequest, SignRequests, verify_request

pytestmark = pytest.mark.quick
KEY = SigningKey(bytes(32))
URL = "http://127.0.0.1:1/v1/status?team=shop"


def signed(age_s=0, nonce="n", covered=COVERED):
    request = httpx.Request("POST", URL, content=b"{}")
    SignRequests(KEY)._signer.sign(
        request,
        key_id=KEY.public.hex(),
        created=datetime.datetime.now(datetime.UTC) - datetime.timedelta(seconds=age_s),
        nonce=nonce,
        covered_component_ids=covered,
        body=request.content,
    )
    return ReceivedRequest("POST", URL, request.headers, request.content)


def test_a_signature_names_its_key():
    assert verify_request(signed()) == (KEY.public, "n")


@pytest.mark.parametrize(
    "change",
    [{"method": "PUT"}, {"url": URL + "x"}, {"body": b"[]"}, {"body": b""}, {"headers": {}}],
)
def test_an_altered_request_is_refused(change):
    with pytest.raises(Unauthenticated):
        verify_request(signed()._replace(**change))


@pytest.mark.parametrize(
    "how", [{"age_s": 90}, {"age_s": -90}, {"nonce": None}, {"covered": ["@method"]}]
)
def test_a_stale_or_weak_signature_is_refused(how):
    with pytest.raises(Unauthenticated):
        verify_request(signed(**how))


def test_nonces_are_kept_and_then_expire(solo):
    with solo.open() as node:
        grants.grant(node, Caller(team="shop"), KEY.public.hex(), "bob")
        grants.consume_nonce(node, KEY.public, "a", 0)
        with pytest.raises(Unauthenticated):
            grants.consume_nonce(node, KEY.public, "a", 90)
        grants.consume_nonce(node, KEY.public, "b", grants.NONCE_RETENTION_S + 1)
        assert node.db.column("SELECT nonce FROM nonces") == ["b"]
