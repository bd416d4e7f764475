// Installs the package into a new project, and compiles and runs the snippets there as a user would.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { key, serve } from "./server.js";

const sdk = fileURLToPath(new URL("..", import.meta.url));

test("snippets compile, and print what their comments say", async (t) => {
  const cwd = mkdtempSync(join(tmpdir(), "lacuna-project-"));
  t.after(() => rmSync(cwd, { recursive: true }));
  const run = (command, args, env) => execFileSync(command, args, { cwd, env, encoding: "utf8" });
  writeFileSync(join(cwd, "package.json"), '{"type":"module"}');
  // Without --ignore-scripts, npm would rebuild dist while the other tests read it.
  run("npm", ["install", "--offline", "--ignore-scripts", "--no-audit", sdk]);

  const programs = ["README.md", "../../docs/sdks.md"].map((page, i) => {
    const blocks = [...readFileSync(join(sdk, page), "utf8").matchAll(/^```ts\n(.*?)^```/gms)];
    const program = blocks.map((block) => block[1]).join("\n");
    writeFileSync(join(cwd, `${i}.ts`), program);
    return program;
  });
  const flags = ["--strict", "--skipLibCheck", "--module", "nodenext", "--target", "es2022"];
  run(process.execPath, [join(sdk, "node_modules/typescript/bin/tsc"), ...flags, "0.ts", "1.ts"]);

  for (const [i, program] of programs.entries()) {
    const { url, stop } = await serve();
    t.after(stop);
    const expected = [...program.matchAll(/console\.log\(.*\); \/\/ (.*)/g)].map((match) => match[1]);
    const printed = run(process.execPath, [`${i}.js`], { LACUNA_URL: url, LACUNA_KEY: key });
    assert.deepEqual(printed.trimEnd().split("\n"), expected);
  }
});
