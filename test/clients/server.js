// Runs the lacuna on PATH for the tests of other products' JavaScript clients.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";
import { createInterface } from "node:readline";

const root = mkdtempSync(join(tmpdir(), "lacuna-clients-"));
export const folder = () => mkdtempSync(join(root, "f"));
export const ownerKey = "a-key-for-tests-only";

// These are read when the clients are imported.
Object.assign(process.env, { MEM0_TELEMETRY: "false", MEM0_DIR: root, LANGSMITH_TRACING: "false" });

const flags = "--listen 127.0.0.1:0 --embedder none --enable-forgetting --enable-erasure --log-level error".split(" ");
const server = spawn("lacuna", ["serve", "--data", folder(), ...flags], {
  env: { ...process.env, LACUNA_OWNER_KEY: ownerKey },
  stdio: ["ignore", "pipe", "inherit"],
});
const [line] = await once(createInterface(server.stdout), "line");
export const url = line.split(" ").at(-1);
server.unref();
server.stdout.unref();
process.on("exit", () => {
  server.kill("SIGKILL");
  rmSync(root, { recursive: true, maxRetries: 5 });
});

export async function asOwner(path, body) {
  const headers = { Authorization: `Bearer ${ownerKey}` };
  const reply = await globalThis.fetch(url + path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
  assert.ok(reply.ok, `${path}: ${reply.status}`);
  return path.endsWith("/receipt") ? reply.text() : reply.json();
}

/** Makes a key with a new space of its own. */
export async function newKey() {
  const grants = [{ spaces: [randomUUID()], ops: ["write", "forget", "erase"] }];
  return (await asOwner("/v1/keys", { name: "app", grants })).secret;
}

export async function assertErased(id) {
  const memory = await asOwner(`/v1/memories/${id}`);
  assert.deepEqual([memory.status, memory.text], ["erased", null]);
  assert.ok((await asOwner(`/v1/erasures/${memory.erasure}/receipt`)).includes(id));
}
