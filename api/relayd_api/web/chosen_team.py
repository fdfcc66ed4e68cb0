"""This module keeps the team that the person chose, from one page to the next."""

from starlette.responses import Response

from relayd.common.names import fold
from relayd_api.web.logins import SESSION_TTL_S
from relayd_api.web.page_request import PageRequest


def _cookie(call: PageRequest) -> str:
    return f"team-{call.site.cookie}"


async def last_chosen(call: PageRequest) -> str | None:
    """Return the team that this browser last showed, or else the first, if there is one."""
    names = {team.id: team.name for team in (await call.site.status()).teams}
    return names.get(call.request.cookies.get(_cookie(call), ""), next(iter(names.values()), None))


async def remember(call: PageRequest, name: str, response: Response) -> Response:
    for team in (await call.site.status()).teams if name else ():
        if team.name == fold(name):
            response.set_cookie(
                _cookie(call),
                team.id,
                SESSION_TTL_S,
                secure=call.site.names_origin(call.request),
                httponly=True,
                samesite="strict",
            )
    return response
