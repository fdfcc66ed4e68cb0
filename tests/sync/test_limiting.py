import pytest

from relayd_sync.util import ratelimit

pytestmark = pytest.mark.quick


def test_only_senders_with_tokens_missing_are_remembered(monkeypatch):
    buckets = ratelimit.TokenBuckets(1, 10)
    for second in range(1000):
        monkeypatch.setattr(ratelimit.time, "monotonic", lambda now=second: now)
        if second == 0:
            buckets.charge("debtor", 200)
        assert buckets.take(second)
        assert not buckets.take(second)
    assert len(buckets._full_at) < 30
    assert buckets.debt_s("debtor") == 991
