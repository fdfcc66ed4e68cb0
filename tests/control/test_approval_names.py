"""A request that waits follows the renaming of its seat and node."""

from tests.support.control import Site, held
from tests.support.processes import eventually


def test_a_waiting_request_is_shown_under_the_new_names(fleet):
    site = Site(*fleet.line(desk="boss"))
    site.run("up")
    with site.tmux:
        site.agent("builder")
        site.rule("ask", "poke")
        asking = site.start("poke", "builder", "hello", "--as", "boss")
        request = held(asking)

        def is_shown(words):
            return words in site.machine.as_person("attention", code=None).out

        eventually(lambda: is_shown("poke builder on desk"))
        site.run("seat", "rename", "builder", "maker")
        site.run("node", "rename", "rack")
        eventually(lambda: is_shown("poke maker on rack"))
        site.approve(request)
        assert asking.finish().code == 0
