"""Setting a broker: what is accepted, each way to log in, and what status says of each fault."""

import asyncio
import base64
import json
import os
import sys
from pathlib import Path

import httpx
import nkeys
import pytest

from relayd.broker.model import BrokerRequest
from relayd.broker.operations import checked_setting
from relayd.broker.setting import make_setting
from relayd.links import repacking
from relayd.links.repacking import PackedBuild
from relayd.system import builds
from relayd_api import routes
from relayd_api.client import Client
from relayd_auth.errors import BadInput, NotFound, Refused, Unreachable
from relayd_sync.broker.settings import BrokerLogin, saved_brokers
from relayd_sync.transport.dials import forget_dial
from tests.support.nats import Broker
from tests.support.processes import eventually
from tests.support.spec import held_to_spec, operations_of

SECRET = "s3cret-word"


@pytest.mark.quick
def test_urls_are_tidied_and_give_up_their_credentials():
    made = make_setting(f"NATS://me:{SECRET}%40@Hub.example/, [::1]:7, tls://b", BrokerLogin())
    assert made.urls == ("tls://hub.example:4222", "tls://[::1]:7", "tls://b:4222")
    assert made.login == BrokerLogin(user="me", password=f"{SECRET}@")
    assert SECRET not in repr(made)
    from_file = make_setting("hub", BrokerLogin(token=f"\ufeff{SECRET}\r\n\r\n"))
    assert from_file == make_setting(f"nats://{SECRET}@hub:4222", BrokerLogin())


@pytest.mark.quick
def test_bad_input_names_its_cause_and_no_secret():
    for url, login, cause in [
        ("", {}, "must hold a host"),
        (f"https://{SECRET}@hub", {}, "must start with"),
        (f"nats://me:{SECRET}", {}, "bad host or port"),
        (f"nats://hub/{SECRET}", {}, "no more"),
        ("nats://h\nub", {}, "no more"),
        (",".join(f"h{n}" for n in range(17)), {}, "at most 16"),
        (f"{SECRET}@hub", {"token": "other"}, "Two different"),
        ("hub", {"password": SECRET}, "go together"),
        ("me:word@hub", {"token": SECRET}, "More than one"),
        ("hub", {"token": " \n"}, "empty"),
        ("hub", {"token": "\udcff"}, "not text"),
        ("hub", {"nkey": SECRET}, "no user's seed"),
        ("hub", {"creds": SECRET}, "lacks a user's JWT"),
        ("hub", {"ca": SECRET}, "no certificate"),
        ("hub", {"cert": SECRET}, "cannot be read"),
        ("hub", {"key": SECRET}, "needs its certificate"),
    ]:
        with pytest.raises(BadInput, match=cause) as raised:
            make_setting(url, BrokerLogin(**login))
        assert SECRET not in raised.value.cause + raised.value.next_step


def key_pair(prefix):
    return nkeys.from_seed(nkeys.encode_seed(os.urandom(32), prefix))


def jwt(issuer, subject, kind, **claims):
    def encode(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    body = {"iss": issuer.public_key.decode(), "sub": subject.public_key.decode(), "iat": 1}
    body["nats"] = {"type": kind, "version": 2, **claims}
    parts = ({"typ": "JWT", "alg": "ed25519-nkey"}, body)
    signed = b".".join(encode(json.dumps(part).encode()) for part in parts)
    return (signed + b"." + encode(issuer.sign(signed))).decode()


def operator_mode(user):
    """The settings of a server that trusts one account's JWTs, and a creds file for the user."""
    operator = key_pair(nkeys.PREFIX_BYTE_OPERATOR)
    account, system = (key_pair(nkeys.PREFIX_BYTE_ACCOUNT) for _ in range(2))
    free = dict.fromkeys(("subs", "data", "payload"), -1)
    limits = free | dict.fromkeys(("conn", "disk_storage", "mem_storage", "streams"), -1)
    known = {
        account.public_key.decode(): jwt(operator, account, "account", limits=limits),
        system.public_key.decode(): jwt(operator, system, "account"),
    }
    config = (
        f"operator: {jwt(operator, operator, 'operator')}\nresolver: MEMORY\n"
        f"system_account: {system.public_key.decode()}\nresolver_preload: {json.dumps(known)}"
    )
    blocks = {"NATS USER JWT": jwt(account, user, "user", **free)}
    blocks["USER NKEY SEED"] = user.seed.decode()
    creds = (f"-----BEGIN {k}-----\r\n{v}\r\n------END {k}------\r\n" for k, v in blocks.items())
    return config, "\r\n".join(creds)


def check(url, **login):
    return asyncio.run(checked_setting(BrokerRequest(url=url, login=BrokerLogin(**login))))


@pytest.mark.parametrize("kind", ["token", "nkey", "creds"])
def test_each_credential_logs_in_and_a_wrong_one_is_refused(tmp_path, kind):
    user, other = (key_pair(nkeys.PREFIX_BYTE_USER) for _ in range(2))
    config, right, wrong = {
        "token": (f'authorization {{ token: "{SECRET}" }}', SECRET, "other"),
        "nkey": (
            f"authorization {{ users: [{{ nkey: {user.public_key.decode()} }}] }}",
            user.seed.decode(),
            other.seed.decode(),
        ),
        "creds": (*operator_mode(user), operator_mode(other)[1]),
    }[kind]
    with Broker(tmp_path, config=config) as broker:
        assert check(broker.url, **{kind: right}).urls == broker.setting.urls
        for login in ({kind: wrong}, {}):
            with pytest.raises(Refused, match="refused this node's credentials"):
                check(broker.url, **login)
        with pytest.raises(Refused, match="does not offer TLS"):
            check(broker.url.replace("nats:", "tls:"), **{kind: right})


def test_status_follows_the_broker_and_never_shows_a_secret(solo, tmp_path):
    def wait_for(state):
        eventually(lambda: shop.broker().state == state, f"the broker to be {state}")
        return " ".join(problem.what for problem in client.status().problems)

    login = 'authorization {{ user: me, password: "{}" }}'.format
    solo.run("up")
    client = Client(solo.home)
    succeeded, shop = held_to_spec(client), client.team("shop")
    with Broker(tmp_path, config=login(SECRET)) as broker:
        (server,) = broker.servers
        command = ("team", "broker", "set", broker.url, "--user", "me", "--password-file", "-")
        agent = {"CODEX_THREAD_ID": "1"}
        assert "An agent may not" in solo.run(*command, stdin=SECRET, env=agent, code=4).err
        assert "Nothing was changed" in solo.run(*command, stdin="wrong", code=4).err
        with pytest.raises(NotFound):
            shop.broker()
        assert solo.json(*command, stdin=f"{SECRET}\n")["state"] == "up"
        assert "In sync with the broker of shop" in solo.run("sync").out

        server.kill()
        assert "is down" in wait_for("down")
        with pytest.raises(Unreachable, match="Connection refused"):
            shop.set_broker(broker.url)
        server.config = login("changed")
        server.start()
        assert "credentials" in wait_for("refused")
        assert any("credentials" in item.text for item in client.attention())
        shown = solo.run("status", code=None).out + solo.run("doctor", code=1).out
        assert shown.count("refused this node's credentials") >= 2
        page = httpx.get(solo.as_person("web", "--print-url").out.split()[0], trust_env=False)
        fleet_page = httpx.get(page.url.join("/"), cookies=page.cookies, trust_env=False).text
        assert "The broker of shop" in fleet_page and "broker refused" in fleet_page
        shown += fleet_page + repr(client.status()) + Path(solo.home.path, "daemon.log").read_text()
        assert SECRET not in shown

        shop.set_broker(broker.url, user="me", password="changed")
        assert wait_for("up") == ""
        shop.remove_broker()
        eventually(lambda: not server.stats("connz")["connections"], "the node to hang up")
    assert client.status().brokers == [] and succeeded >= operations_of(routes.broker)


def test_a_node_without_the_extra_says_so_and_still_runs(solo, broker):
    hide = "import sys; sys.modules['nats'] = None; from relayd_cli.entry import main; main()"
    solo.command = [sys.executable, "-c", hide]
    assert "relayd[nats]" in solo.run("team", "broker", "set", broker.url, code=4).err
    assert solo.run("sync").err == ""
    broker.set_on(solo)
    assert "relayd[nats]" in solo.run("sync").err


def test_an_upgrade_keeps_the_extra_where_a_broker_is_set(solo, broker, monkeypatch):
    here = {"sys_platform": "linux", "platform_machine": "x86_64"}
    assert any(pin.startswith("nats-py==") for pin in PackedBuild().pins(here))
    monkeypatch.setenv("RELAYD_HOME", solo.home.path)
    monkeypatch.setenv("PATH", "")
    assert not builds._survey("")["uses_broker"]
    broker.set_on(solo)
    assert builds._survey("")["uses_broker"]
    monkeypatch.setattr(repacking, "_installed_libraries", lambda required: {})
    for extra in ("", "nats"):
        assert any("nats-py" in pin for pin in PackedBuild().pins(here, extra)) == bool(extra)


def test_a_node_leaves_through_the_broker_while_the_other_sleeps(fleet, broker):
    a, b = fleet.line(a="alice", b="bob")
    with a.open() as here, b.open() as there:
        forget_dial(there, here.me)
    for machine in (a, b):
        machine.kill_daemon()
        os.unlink(machine.home.link_report)  # or `sync` would wait for the other to dial
    broker.set_on(a, b)
    b.send("bob", "alice", "last words")
    assert b.json("team", "leave")["told"] == ["the broker"]
    with b.open() as node:
        assert saved_brokers(node) == {}
    a.run("sync")
    assert "last words" in a.bodies()
    assert [node["name"] for node in a.json("team", "list")[0]["nodes"]] == ["a"]
