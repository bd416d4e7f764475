import assert from "node:assert/strict";
import { after, test } from "node:test";

import { Client, DamagedError, ErasedError, NoAnswerError, PendingError } from "../dist/index.js";
import { all, flakyProxy, key, newSpace, serve } from "./server.js";

const { url, client, stop } = await serve();
after(stop);

const rewrite = (change, cut) => async (forward) => {
  const reply = await forward();
  return { ...reply, body: change(reply.body), cut };
};
const loseRequest = () => undefined;
const loseReply = async (forward) => void (await forward());
const cutReply = rewrite((body) => body.slice(0, -10), true);
const stall = async (forward) => forward().then(() => new Promise(() => {}));
const answer =
  (status, body = "<html>not lacuna</html>", headers = {}) =>
  () => ({ status, body, headers });
const problem = (status, code) => JSON.stringify({ type: "about:blank", title: "", status, code, detail: "why" });
const stored = async (space) => (await all(client.memories({ space }))).map(({ id }) => id);

test("a write is done once through every fault", async (t) => {
  const [proxy, space] = [await flakyProxy(t, url), newSpace()];
  proxy.faults.push(loseRequest, loseReply, cutReply, answer(502));
  const { id } = await proxy.client.remember({ text: "once", space });
  assert.deepEqual([await stored(space), proxy.requests.length], [[id], 5]);

  proxy.faults.push(loseReply, answer(503, problem(503, "unavailable")), answer(504));
  assert.equal((await proxy.client.update(id, { text: "twice" })).version, 2);

  proxy.faults.push(loseReply);
  assert.deepEqual((await proxy.client.erase({ whole_space: space })).erased, [id]);
  assert.equal(new Set(proxy.requests.map(({ key }) => key)).size, 3);
});

test("a timeout is retried", async (t) => {
  const [proxy, space] = [await flakyProxy(t, url), newSpace()];
  proxy.faults.push(stall);
  const { id } = await new Client({ url: proxy.url, key, timeoutMs: 300, retries: 10 }).remember({
    text: "once",
    space,
  });
  assert.deepEqual(await stored(space), [id]);
});

test("a signal ends a request, and a pause, with its reason", async (t) => {
  const proxy = await flakyProxy(t, url);
  for (const fault of [stall, answer(429, problem(429, "rate_limited"), { "Retry-After": "30" })]) {
    const control = new AbortController();
    proxy.faults.push((forward) => {
      setTimeout(() => control.abort(new RangeError("enough")), 50);
      return fault(forward);
    });
    await assert.rejects(proxy.client.caller({ signal: control.signal }), RangeError);
  }
  assert.equal(proxy.requests.length, 2);
});

test("a call that gives up can be repeated", async (t) => {
  const [proxy, space] = [await flakyProxy(t, url), newSpace()];
  proxy.faults.push(loseReply, loseReply);
  const error = await new Client({ url: proxy.url, key, retries: 1 }).remember({ text: "once", space }).catch((e) => e);
  assert.ok(error instanceof NoAnswerError);
  const { id } = await client.remember({ text: "once", space }, { idempotencyKey: error.idempotencyKey });
  assert.deepEqual([await stored(space), proxy.requests.length], [[id], 2]);
});

test("a retry does not bring back what was erased", async (t) => {
  const [proxy, space] = [await flakyProxy(t, url), newSpace()];
  proxy.faults.push(async (forward) => {
    await forward();
    await client.erase({ whole_space: space });
  });
  await assert.rejects(proxy.client.remember({ text: "gone", space }), ErasedError);
  assert.deepEqual(await stored(space), []);
});

test("Retry-After is honoured", async (t) => {
  const proxy = await flakyProxy(t, url);
  proxy.faults.push(answer(429, problem(429, "rate_limited"), { "Retry-After": "1" }));
  const start = performance.now();
  await proxy.client.caller();
  assert.ok(performance.now() - start >= 1000);
});

test("a final answer is not retried", async (t) => {
  const { client, faults, requests } = await flakyProxy(t, url);
  const limited = (after) => answer(429, problem(429, "rate_limited"), { "Retry-After": after });
  for (const [fault, name] of [
    [limited("3600"), "RateLimitedError"],
    [limited("Fri, 01 Jan 2100 00:00:00 GMT"), "RateLimitedError"],
    [answer(502, problem(502, "upstream")), "UpstreamError"],
    [answer(500, problem(500, "damaged")), "DamagedError"],
    [answer(409, problem(409, "from_the_future")), "RefusedError"],
    [answer(302, "", { Location: "/health" }), "NoAnswerError"],
    [answer(404, '{"code":404}'), "NoAnswerError"],
    [answer(200), "NoAnswerError"],
  ]) {
    for (const method of ["forget", "get", "receipt", "export"]) {
      faults.push(fault);
      await assert.rejects(method === "export" ? all(client.export({})) : client[method]("mem_1"), { name });
      assert.equal(requests.splice(0).length, 1);
    }
  }
});

test("a lost secret is an error", async (t) => {
  const proxy = await flakyProxy(t, url);
  proxy.faults.push(loseReply);
  await assert.rejects(
    proxy.client.createKey({ name: "bot", grants: [{ spaces: ["a"], ops: ["read"] }] }),
    /key_.*revoke/,
  );
});

test("part of an export never passes for the whole", async (t) => {
  const [proxy, space] = [await flakyProxy(t, url), newSpace()];
  await client.rememberBatch({ space, memories: [{ text: "a" }, { text: "b" }] });
  for (const [fault, error] of [
    [rewrite((body) => body, true), NoAnswerError],
    [rewrite((body) => body.slice(0, -10)), NoAnswerError],
    [rewrite((body) => `${body}error: ${problem(500, "damaged")}\n`), DamagedError],
  ]) {
    proxy.faults.push(fault);
    await assert.rejects(all(proxy.client.export({ whole_space: space })), error);
  }
  assert.equal(proxy.requests.length, 3);
});

test("waiting for an erasure", async (t) => {
  const proxy = await flakyProxy(t, url);
  const { id } = await client.erase({ whole_space: newSpace() });
  const pending = rewrite((body) => body.replace('"state":"done"', '"state":"pending"'));
  proxy.faults.push(pending, loseRequest, pending);
  assert.equal((await proxy.client.waitForErasure(id)).state, "done");
  assert.equal(proxy.requests.length, 4);

  proxy.faults.push(pending);
  await assert.rejects(proxy.client.waitForErasure(id, { timeoutMs: 0 }), PendingError);
});
