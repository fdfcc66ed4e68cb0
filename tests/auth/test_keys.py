import pytest

from relayd_auth.errors import BadInput, RelaydError
from relayd_auth.invitations import Invitation
from relayd_auth.keys import SigningKey

pytestmark = pytest.mark.quick


def test_a_key_is_private_and_survives_an_editor(tmp_path):
    key, path = SigningKey.generate(), tmp_path / "key"
    key.save(path)
    assert path.stat().st_mode & 0o777 == 0o600
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().upper().replace(b"\n", b"\r\n\r\n"))
    assert SigningKey.load(path).public == key.public
    path.write_text("not a key")
    with pytest.raises(RelaydError, match="not a relayd key"):
        SigningKey.load(path)


def test_a_token_survives_line_wrapping_but_not_a_slip():
    invitation = Invitation(b"t" * 32, "店", b"k" * 32, b"s" * 16)
    token = invitation.token()
    assert Invitation.parse(f" {token[:40]}\r\n{token[40:]}\n") == invitation
    for bad in (token[:-5], token[:30] + token[31:], "", "é"):
        with pytest.raises(BadInput):
            Invitation.parse(bad)
