"""The pages and their forms over plain HTTP, with no browser."""

import httpx

from tests.support.browser import login_link

MARKUP, ESCAPED = "<b>parser</b>", "&lt;b&gt;parser&lt;/b&gt;"


def test_what_each_form_writes_is_shown_as_text(solo):
    link = login_link(solo)
    origin = link.partition("/login")[0]
    with httpx.Client(base_url=origin, headers={"origin": origin}, trust_env=False) as client:
        client.get(link)

        def submit(path, **fields):
            return client.post(path, data=fields).raise_for_status().json()

        def page(path):
            text = client.get(path).raise_for_status().text
            assert MARKUP not in text, path
            return text

        refused = client.post("/mail/shop", data={"to": "bbo", "body": "lost"})
        assert refused.is_client_error and "no seat 'bbo'" in refused.json()["detail"]
        submit("/mail/shop", to="bob", body=f"Review the {MARKUP}")
        submit("/tasks/shop", title=f"Fix the {MARKUP}")
        room = submit("/rooms", team="shop", name="plan")["go"]
        submit(f"{room}/post", body=f"About the {MARKUP}")

        for path in ("/mail", "/tasks", room):
            assert ESCAPED in page(path), path
        assert "Review the" in page("/search?q=review") and "plan" in page("/rooms")
        assert "alice" in page("/") and "Audit" in page("/audit")
        assert "Approvals" in page("/approvals")
