"""Opening a page of messages as a browser that has logged in."""

from urllib.parse import urljoin

import httpx


def page_opener(machine, path):
    link = machine.as_person("web", "--print-url").out.strip()
    client = httpx.Client(trust_env=False, timeout=60)
    client.get(link).raise_for_status()
    address = urljoin(link, path)

    def open_it():
        assert client.get(address).text.count('id="said-') == 50

    return open_it
