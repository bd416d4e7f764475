// The tests run the binary named by $LACUNA_BINARY, or else the lacuna on PATH.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { buffer, text } from "node:stream/consumers";

import { Client } from "../dist/index.js";

export const binary = process.env.LACUNA_BINARY ?? "lacuna";
export const key = "the-owner-key-of-the-tests";

let spaces = 0;
export const newSpace = () => `space-${spaces++}`;

export async function all(items) {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
}

/** Runs a server on a new folder, by default with erasure and forgetting on. */
export async function serve(settings = "erasure: {enabled: true}\nforgetting: {enabled: true}\n") {
  const folder = await mkdtemp(join(tmpdir(), "lacuna-"));
  await writeFile(join(folder, "settings.yaml"), settings);
  const args = ["serve", "--data", join(folder, "store"), "--embedder", "none", "--listen", "127.0.0.1:0"];
  const child = spawn(binary, args, { env: { ...process.env, LACUNA_OWNER_KEY: key, CONF_OVERRIDE_DIR: folder } });
  const [log, exit] = [text(child.stderr), once(child, "exit")];
  const stop = async () => {
    child.kill();
    await exit;
    await rm(folder, { recursive: true });
  };
  for await (const line of createInterface(child.stdout)) {
    const url = /^listening on (.*)/.exec(line)?.[1];
    if (url) return { url, folder, stop, client: new Client({ url, key }) };
  }
  throw new Error(`lacuna did not start: ${await log}`);
}

/**
 * Runs a proxy on loopback that records requests, and spoils one for each of `faults`.
 * A fault takes the function that forwards the request, and gives the reply, or nothing to hang up.
 */
export async function flakyProxy(t, upstream) {
  const proxy = { faults: [], requests: [] };
  const server = createServer(async (request, response) => {
    const { method, url: target, headers } = request;
    const body = await buffer(request);
    proxy.requests.push({ method, target, key: headers["idempotency-key"] });
    const forward = async () => {
      const got = await fetch(upstream + target, { method, headers, body: body.length ? body : undefined });
      return {
        status: got.status,
        headers: { "Content-Type": got.headers.get("Content-Type") ?? "" },
        body: await got.text(),
      };
    };
    const reply = await (proxy.faults.shift() ?? ((forward) => forward()))(forward);
    if (!reply) return response.destroy();
    response.writeHead(reply.status, reply.headers);
    if (reply.cut) response.write(reply.body, () => response.destroy());
    else response.end(reply.body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}`;
  return Object.assign(proxy, { url, client: new Client({ url, key }) });
}
