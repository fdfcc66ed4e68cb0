"""What must hold of erasures once the members have healed."""

from relayd.store.payloads import ERASED
from relayd.store.projections import read_payload
from relayd.stubs.erasing import erase_event
from relayd.teams.directory import team_by_id
from relayd_sync.storage import events
from relayd_sync.storage.log import IS_STUB


def stubs_of(machine):
    rows = machine.node.db.rows(f"SELECT id, raw FROM events WHERE {IS_STUB}")
    return {event_id: events.decode(raw) for event_id, raw in rows}


def finish_erasures(world, members):
    """The founder repeats each erasure that acted somewhere, then was lost or ceased to count."""
    founder = members[0].node
    counted = set(founder.db.column("SELECT event FROM erasures"))
    for entry in founder.entries(world.team, "stub.erase"):
        erasure, eraser = read_payload(entry.event), entry.event.author
        author = founder.entry(world.team, erasure.event).event.author
        if eraser in (author, founder.me):
            assert erasure.event in counted, "an erasure did not count"
        else:
            world.met["erasures by an admin"] += 1
    unfinished = {each for machine in members for each in stubs_of(machine)} - counted
    for event_id in sorted(unfinished):
        erase_event(team_by_id(founder, world.team), event_id)
        world.met["erasures that had to be repeated"] += 1
    if unfinished:
        world.run_until_quiet()


def check_erasures(world, members):
    """Return the ids of the erased events, in hex."""
    erased = set(members[0].node.db.column("SELECT event FROM erasures"))
    assert erased <= world.erased, "an event was erased unasked"
    for machine in members:
        stubs = stubs_of(machine)
        assert stubs.keys() == erased, "an erased text is still held"
        named = machine.node.db.column("SELECT id FROM attachments JOIN events USING (pos)")
        assert erased.isdisjoint(named), "an erased event still names a file"
        assert all(ERASED.encode() in stub.payload for stub in stubs.values())
    world.met["erasures"] += len(erased)
    return {each.hex() for each in erased}
