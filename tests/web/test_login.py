"""Getting in, and what keeps everyone else out."""

import shlex
import socket
import time
from urllib.parse import urlsplit

import httpx
import pytest
from playwright.sync_api import expect

from relayd_api.web import logins
from relayd_auth.errors import Unauthenticated
from tests.support.browser import login_link
from tests.support.processes import free_address
from tests.support.puppet import Puppet
from tests.support.sshd import Sshd


def client_of(link):
    return httpx.Client(base_url=link.partition("/login")[0], trust_env=False)


def test_only_a_person_gets_a_link(solo):
    assert "Only a person" in solo.run("web", "--print-url", code=4).err
    assert not Puppet(solo).run("web", "--print-url", code=4).out
    assert not (solo.folder / ".relayd/web.json").exists()


@pytest.mark.quick
def test_the_guards(solo):
    link = login_link(solo)
    with client_of(link) as client, client_of(link) as other:
        for path in ("/", "/live/", "/approvals", "/audit", "/static/app.js", "/nowhere"):
            refused = client.get(path, headers={"accept": "text/html"})
            assert refused.status_code == 401 and "solo" not in refused.text
        cookie = client.get(link).headers["set-cookie"]
        assert "HttpOnly" in cookie and "SameSite=strict" in cookie
        assert other.get(link).status_code == 401
        (secret,) = client.cookies.values()
        assert secret not in (solo.folder / ".relayd/web.json").read_text()

        policy = client.get("/").raise_for_status().headers["content-security-policy"]
        assert "default-src 'none'" in policy and "unsafe" not in policy
        assert client.get("/", headers={"host": "localhost:9"}).status_code == 200
        for host in ("example.test", "localhost.example.test", "127.0.0.1.example.test:80"):
            assert client.get("/", headers={"host": host}).status_code == 403
        for headers in ({}, {"origin": "null"}, {"origin": "http://127.0.0.1:9"}):
            assert client.post("/logout", headers=headers).status_code == 403
        assert client.get("/v1/status").status_code == 404
        assert client.post("/logout", headers={"origin": link.partition("/login")[0]}).is_success
        assert client.get("/").status_code == 401


@pytest.mark.quick
def test_links_and_sessions_expire(solo, monkeypatch):
    kept, now = logins.BrowserLogins(solo.home), time.time()
    session, code = kept.redeem(kept.new_code()), kept.new_code()
    monkeypatch.setattr(time, "time", lambda: now + logins.LINK_TTL_S + 10)
    with pytest.raises(Unauthenticated):
        kept.redeem(code)
    assert kept.is_logged_in(session)
    monkeypatch.setattr(time, "time", lambda: now + logins.SESSION_TTL_S + 10)
    assert not kept.is_logged_in(session)


def test_a_chosen_port_is_kept_and_a_taken_one_is_explained(solo):
    port = free_address().partition(":")[2]
    assert urlsplit(login_link(solo, "--port", port)).port == int(port)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = solo.as_person("web", "--port", str(taken.getsockname()[1]), code=1)
    assert "already in use" in refused.err
    solo.run("down")
    assert urlsplit(login_link(solo)).port == int(port)


def test_a_link_followed_from_another_site_logs_in(browser, solo):
    page = browser.page()
    page.goto(f"data:text/html,<a href='{login_link(solo)}'>in</a>")
    page.click("a")
    expect(page.get_by_role("heading", name="Fleet")).to_be_visible()
    assert "code" not in page.url and page.evaluate("document.cookie") == ""


def test_through_ssh_on_another_port(browser, solo):
    there, here = (free_address().partition(":")[2] for _ in range(2))
    asking = [*solo.command, "web", "--print-url", "--port", there, ";", "cat"]
    forward = ["-tt", "-L", f"127.0.0.1:{here}:127.0.0.1:{there}"]
    ssh = solo.spawn([*shlex.split(Sshd(solo).ssh), *forward, "server", *asking])
    page = browser.page()
    page.goto(ssh.stdout.readline().decode().strip().replace(f":{there}/", f":{here}/"))
    page.wait_for_selector("body[data-live=on]")
    assert urlsplit(page.url).port == int(here)
    browser.expects("401")
    page.get_by_label("Session").click()
    page.get_by_role("button", name="Log out everywhere").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("You are not logged in.")


def test_a_page_outlives_the_daemon_but_not_a_logout(browser, solo):
    browser.expects("ERR_CONNECTION|ERR_INCOMPLETE|401")
    page = browser.log_in(solo)
    page.evaluate("window.unreloaded = true")
    solo.run("down")
    expect(page.get_by_role("alert")).to_contain_text("connection to the node is lost")
    solo.run("up")
    expect(page.locator("#connection")).to_be_hidden()
    assert page.evaluate("window.unreloaded")
    assert solo.json("web", "--logout") == {"ended": 1}
    expect(page.get_by_role("heading", level=1)).to_have_text("You are not logged in.")
