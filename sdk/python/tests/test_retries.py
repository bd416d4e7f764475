import threading
import time

import pytest
from flaky_proxy import answer, cut_reply, lose_reply, lose_request, problem, rewrite

import lacuna


def test_a_write_is_done_once_through_every_fault(flaky, client, proxy, space):
    proxy.faults = [lose_request, lose_reply, cut_reply, answer(502)]
    memory = flaky.remember("once", space=space)
    assert [m["id"] for m in client.memories(space=space)] == [memory["id"]]
    assert len(proxy.requests) == 5

    proxy.faults = [lose_reply, answer(503, problem(503, "unavailable")), answer(504)]
    assert flaky.update(memory["id"], text="twice")["version"] == 2

    proxy.faults = [lose_reply]
    assert flaky.erase(whole_space=space)["erased"] == [memory["id"]]
    assert len({key for _, _, key in proxy.requests}) == 3


def test_a_timeout_is_retried(connect, proxy, client, space):
    over = threading.Event()

    def stall(forward):
        forward()
        over.wait(60)

    proxy.faults = [stall]
    connect(proxy.url, timeout=0.3, retries=10).remember("once", space=space)
    over.set()
    assert len(proxy.requests) > 1
    assert len(list(client.memories(space=space))) == 1


def test_a_call_that_gives_up_can_be_repeated(connect, proxy, client, space):
    proxy.faults = [lose_reply] * 2
    with pytest.raises(lacuna.NoAnswerError) as caught:
        connect(proxy.url, retries=1).remember("once", space=space)
    assert len(proxy.requests) == 2
    memory = client.remember("once", space=space, idempotency_key=caught.value.idempotency_key)
    assert [m["id"] for m in client.memories(space=space)] == [memory["id"]]


def test_a_retry_does_not_bring_back_what_was_erased(flaky, proxy, url, key, client, space):
    def erase_meanwhile(forward):
        forward()
        with lacuna.Client(url, key) as other:
            other.erase(whole_space=space)

    proxy.faults = [erase_meanwhile]
    with pytest.raises(lacuna.ErasedError):
        flaky.remember("gone", space=space)
    assert list(client.memories(space=space)) == []


def test_retry_after_is_honoured(flaky, proxy):
    proxy.faults = [answer(429, problem(429, "rate_limited"), Retry_After="1")]
    start = time.monotonic()
    assert flaky.caller()["owner"]
    assert time.monotonic() - start >= 1


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (answer(429, problem(429, "rate_limited"), Retry_After="3600"), lacuna.RateLimitedError),
        (
            answer(429, problem(429, "rate_limited"), Retry_After="Fri, 01 Jan 2100 00:00:00 GMT"),
            lacuna.RateLimitedError,
        ),
        (answer(502, problem(502, "upstream")), lacuna.UpstreamError),
        (answer(500, problem(500, "damaged")), lacuna.DamagedError),
        (answer(409, problem(409, "from_the_future")), lacuna.RefusedError),
        (answer(302, Location="/health"), lacuna.NoAnswerError),
        (answer(404, b'{"code":404}'), lacuna.NoAnswerError),
        (answer(200), lacuna.NoAnswerError),
    ],
)
def test_a_final_answer_is_not_retried(flaky, proxy, fault, error):
    for call in flaky.forget, flaky.get, flaky.receipt, lambda id: list(flaky.export(memories=[id])):
        proxy.faults, proxy.requests = [fault], []
        with pytest.raises(lacuna.LacunaError) as caught:
            call("mem_1")
        assert type(caught.value) is error
        assert len(proxy.requests) == 1


def test_a_lost_secret_is_an_error(flaky, proxy, space):
    proxy.faults = [lose_reply]
    with pytest.raises(lacuna.NoAnswerError, match="key_.*revoke"):
        flaky.create_key(space, [{"spaces": [space], "ops": ["read"]}])


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (cut_reply, lacuna.NoAnswerError),
        (rewrite(lambda body: body[:-10]), lacuna.NoAnswerError),
        (rewrite(lambda body: body + b"error: " + problem(500, "damaged") + b"\n"), lacuna.DamagedError),
    ],
)
def test_part_of_an_export_never_passes_for_the_whole(flaky, proxy, space, fault, error):
    flaky.remember_batch([{"text": "a"}, {"text": "b"}], space=space)
    proxy.faults, proxy.requests = [fault], []
    with pytest.raises(error):
        list(flaky.export(whole_space=space))
    assert len(proxy.requests) == 1


def test_waiting_for_an_erasure(flaky, proxy, space):
    id = flaky.erase(whole_space=space)["id"]
    pending = rewrite(lambda body: body.replace(b'"state":"done"', b'"state":"pending"'))
    proxy.faults = [pending, lose_request, pending]
    assert flaky.wait_for_erasure(id)["state"] == "done"
    assert proxy.faults == []

    proxy.faults = [pending]
    with pytest.raises(lacuna.PendingError, match=id):
        flaky.wait_for_erasure(id, timeout=0)
