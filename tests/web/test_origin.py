"""The pages behind the user's own HTTPS proxy."""

import socket

import httpx
import pytest
from playwright.sync_api import expect

from relayd_api.web.origin import parse_origin
from relayd_auth.errors import BadInput
from tests.support.browser import PHONE, login_link
from tests.support.nginx import Nginx
from tests.support.processes import free_address


@pytest.mark.quick
def test_an_origin_is_written_as_a_browser_would():
    assert parse_origin("HTTPS://Box.Example.test:443/") == "https://box.example.test"
    assert parse_origin("https://[::1]:8443") == "https://[::1]:8443"
    for bad in ("http://a", "a", "https://a/b", "https://me@a", "https://*.a", "https://a:99999"):
        with pytest.raises(BadInput):
            parse_origin(bad)


def test_the_guards_hold_at_an_origin(solo):
    origin, port = "https://box.example.test", free_address().partition(":")[2]
    assert "Only a person" in solo.run("web", "--origin", origin, code=4).err
    shown = solo.as_person("web", "--origin", origin, "--port", port)
    assert "█" in shown.err and f"http://127.0.0.1:{port}" in shown.err

    def ask(path, method="GET", **headers):
        headers = {"host": "box.example.test"} | headers
        url = f"http://127.0.0.1:{port}{path}"
        return httpx.request(method, url, headers=headers, trust_env=False)

    assert f"relayd web --origin {origin}" in ask("/").text
    assert ask("/login" + login_link(solo).partition("/login")[2]).status_code == 401
    login = shown.out.strip().removeprefix(origin)
    cookie, *flags = ask(login).headers["set-cookie"].split("; ")
    assert cookie.startswith("__Host-") and {"Secure", "HttpOnly", "SameSite=strict"} < set(flags)
    assert ask(login).status_code == 401
    assert ask("/", cookie=cookie).status_code == 200
    assert ask("/v1/status", cookie=cookie).status_code == 404
    assert ask("/audit/", cookie=cookie).headers["location"] == f"{origin}/audit"
    forwarded = {"x-forwarded-host": "box.example.test", "x-forwarded-proto": "https"}
    assert ask("/", cookie=cookie, host="other.test", **forwarded).status_code == 403
    assert ask("/logout", "POST", cookie=cookie).status_code == 403
    for other in ("http://box.example.test", f"{origin}:8443", f"http://127.0.0.1:{port}", "null"):
        assert ask("/logout", "POST", cookie=cookie, origin=other).status_code == 403
    followed = {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}
    assert 'url=/other.test/a?b=1"' in ask("//other.test/a?b=1", **followed).text
    assert ask("/live/", **followed).status_code == 401

    solo.run("down")
    with socket.create_server(("127.0.0.1", int(port))):
        assert f"port {port}" in solo.as_person("web", "--print-url", code=1).err
    solo.run("web", "--origin", "off")
    login_link(solo)
    assert ask("/", cookie=cookie).status_code == 403
    login_link(solo, "--origin", origin)
    assert ask("/", cookie=cookie).status_code == 401


@pytest.mark.parametrize("host", ["proxy_set_header Host $http_host;", ""], ids=["kept", "changed"])
def test_a_phone_behind_nginx(browser, solo, host):
    browser.expects("401|502|ERR_INCOMPLETE|ERR_CONNECTION")
    proxy = Nginx(solo, host)
    link = login_link(solo, "--origin", proxy.origin, "--port", proxy.upstream)
    page = browser.page(viewport=PHONE, ignore_https_errors=True)

    def follow(url):
        page.goto(f"data:text/html,<a href='{url}'>from another app</a>")
        page.click("a")

    follow(link)
    page.wait_for_selector("body[data-live=on]")
    assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
    solo.run("down")
    solo.run("up")
    follow(f"{proxy.origin}/audit")
    page.wait_for_selector("body[data-live=on]")
    assert page.url == f"{proxy.origin}/audit"
    page.get_by_label("Session").click()
    page.get_by_role("button", name="Log out everywhere").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("You are not logged in.")
    follow(f"{proxy.origin}/audit")
    expect(page.get_by_role("main")).to_contain_text("relayd web")
