"""This module puts together the session of one team. It is imported only once a broker is set."""

from relayd_sync.broker.file_exchange import FileExchange
from relayd_sync.broker.join_answering import JoinAnswerer
from relayd_sync.broker.join_asking import JoinAsker
from relayd_sync.broker.log_exchange import LogExchange
from relayd_sync.broker.session import BrokerSession
from relayd_sync.broker.settings import BrokerSetting
from relayd_sync.broker.signalling import BrokerSignalling
from relayd_sync.broker.team_keys import TeamKeys
from relayd_sync.files.transfer import FileTransfer
from relayd_sync.links.engine import Engine


def build_session(
    team: bytes, setting: BrokerSetting, engine: Engine, files: FileTransfer
) -> BrokerSession:
    session = BrokerSession(team, setting, engine)
    if setting.join:
        session.parts.append(JoinAsker(session, setting.join))
        return session
    keys = TeamKeys(session)
    session.parts.append(JoinAnswerer(session, keys))
    session.parts.append(keys)
    session.parts.append(BrokerSignalling(team, engine, keys))
    session.parts.append(LogExchange(session))
    session.parts.append(FileExchange(session, keys, files))
    return session
