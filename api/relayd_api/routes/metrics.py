"""Metrics for Prometheus. They span all teams, so they are the owner's alone."""

from starlette.responses import Response

from relayd_api.calls import Call, route


async def get_metrics(call: Call) -> Response:
    from relayd_api import metrics  # a daemon that nobody scrapes never loads prometheus-client

    counts = call.runtime.engine.counts
    text = await call.store.read(lambda node: metrics.render(node, counts))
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
