import assert from "node:assert/strict";
import { test } from "node:test";
import { http } from "../clients/servers.mjs";
import { inspector } from "./inspector.mjs";
import { VARIETY, bare, speaks } from "./scripts.mjs";

for (const [transport, era, revision] of [["stdio", "legacy", "2025-11-25"], ["HTTP", "modern", "2026-07-28"]]) {
  test(`Inspector ${inspector.version}, ${transport}: variety`, async (t) => {
    const remote = transport === "HTTP" && (await http("variety", ["--http"], {}));
    if (remote) t.after(() => remote.stop());
    const request = (...words) => inspector.request(remote ? remote.url.href : `${process.env.BIN}/variety`, era, ...words);

    for (const { name, args, says, fails = false } of [...VARIETY, speaks(revision)]) {
      const given = JSON.stringify(typeof args === "function" ? args({}) : args);
      const result = await request("tools/call", "--tool-name", name, "--tool-args-json", given);
      assert.equal(result.isError ?? false, fails, name);
      assert(bare(JSON.stringify(result)).includes(bare(says)), `${name}: ${JSON.stringify(result)}`);
    }
    const { contents } = await request("resources/read", "--uri", "variety://manual");
    assert.equal(contents[0].text, "Keep it dry.");
  });
}
