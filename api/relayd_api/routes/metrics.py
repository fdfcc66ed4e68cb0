"""This module serves metrics for Prometheus. They span all teams, so they are the owner's alone."""

import asyncio

from starlette.responses import Response

from relayd_api.calls import ApiCall, route


async def get_metrics(call: ApiCall) -> Response:
    from relayd_api import metrics  # a daemon that nobody scrapes never loads prometheus-client

    counts, tasks = call.runtime.engine.counts, len(asyncio.all_tasks())
    text = await call.store.read(lambda node: metrics.render(node, counts, tasks))
    return Response(text, media_type=metrics.MEDIA_TYPE)


ROUTES = [
    route(
        "GET",
        "/metrics",
        get_metrics,
        "Metrics; also served as /metrics",
        media={"text/plain": "Prometheus's text format. docs/http.md lists the metrics."},
        prefix=prefix,
    )
    for prefix in ("/v1", "")
]
