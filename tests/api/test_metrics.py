import os
import subprocess
import sys

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from relayd_api.client import Client, SigningKey
from relayd_auth.errors import Refused
from tests.support.processes import eventually, free_address


def scrape(machine):
    with Client(machine.home) as client:
        text = client._http.get("http://relayd/metrics").raise_for_status().text
    return {
        (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def test_metrics_follow_the_fleet(fleet):
    hub, laptop = fleet.line(hub="alice", laptop="bob")
    before = scrape(hub)
    laptop.send("bob", "alice", "one")
    laptop.run("sync")
    eventually(lambda: scrape(hub)["relayd_peer_lag_events", "laptop", "shop"] == 0)
    after = scrape(hub)
    assert after["relayd_events_stored_total",] == before["relayd_events_stored_total",] + 1
    assert after["relayd_links", "up"] == after["relayd_mail_unread", "hub", "alice", "shop"] == 1
    assert after["relayd_last_backup_timestamp_seconds",] == after["relayd_faults_total",] == 0
    assert after["process_resident_memory_bytes",] > 2**20 and after["relayd_store_bytes",] > 0
    laptop.run("down")
    hub.send("alice", "bob", "two")
    made = os.path.getmtime(hub.json("backup")["file"])
    eventually(lambda: scrape(hub)["relayd_links", "away"] == 1)
    away = scrape(hub)
    assert away["relayd_mail_in_transit", "laptop", "shop"] == 1
    assert away["relayd_peer_lag_events", "laptop", "shop"] == 1
    assert away["relayd_last_backup_timestamp_seconds",] == pytest.approx(made, abs=0.01)


def test_metrics_are_the_owners_alone(solo):
    address = free_address()
    solo.run("up", "--http", address)
    assert httpx.get(f"http://{address}/metrics", trust_env=False).status_code == 401
    solo.run("key", "grant", solo.json("key", "new", "bot.key")["key"], "--seat", "bob")
    key = SigningKey.load(solo.folder / "bot.key")
    with Client(url=f"http://{address}", key=key) as bot, pytest.raises(Refused, match="may not"):
        bot.call(object, "GET", "/metrics")


def test_the_daemon_starts_without_prometheus_client():
    check = "import sys, relayd_cli.daemon; assert 'prometheus_client' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)
