import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { after, before, describe, test } from "node:test";
import { promisify } from "node:util";

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

import { startAuthenticatingProxy, startBroker } from "./broker.js";

const timeoutMs = 60_000;
const project = "acme/web/shop";
const goal = "Fix the failing checkout test.";

// runCommand runs program with args and the additional variables in env, and returns its standard output.
async function runCommand(program, args, env) {
  const { stdout } = await promisify(execFile)(program, args, { timeout: timeoutMs, env: { ...process.env, ...env } });
  return stdout;
}

// runGrpcurl runs grpcurl against broker, with flags before the address and args after it.
function runGrpcurl(broker, flags, ...args) {
  // grpcurl expands the variable itself, so the token does not appear in its arguments.
  const connectionFlags = ["-plaintext", "-expand-headers", "-H", "Authorization: ${AUTHORIZATION}"];
  const env = { AUTHORIZATION: broker.headers.Authorization };
  return runCommand("grpcurl", [...connectionFlags, ...flags, new URL(broker.url).host, ...args], env);
}

// callTool calls the MCP tool name with args, asserts that it succeeded, and returns its structured content.
async function callTool(client, name, args) {
  const result = await client.callTool({ name, arguments: args });
  assert.ok(!result.isError, result.content[0].text);
  return result.structuredContent;
}

describe("broker dev", () => {
  let broker;
  before(async () => (broker = await startBroker()));
  after(() => broker?.stop());

  // Most other scenarios call tools that only the conformance suite's example server implements.
  for (const scenario of ["server-initialize", "ping", "tools-list"]) {
    test(`passes the conformance scenario ${scenario}`, async (t) => {
      const proxy = await startAuthenticatingProxy(broker);
      t.after(proxy.stop);
      const report = await runCommand("conformance", ["server", "--url", proxy.url, "--scenario", scenario]);
      assert.match(report, /Passed: ([1-9]\d*)\/\1, 0 failed/);
    });
  }

  const negotiationModes = [
    { description: "the initialize handshake", mode: "legacy" },
    { description: "revision 2026-07-28", mode: { pin: "2026-07-28" } },
  ];
  for (const { description, mode } of negotiationModes) {
    test(`runs a session for the TypeScript SDK with ${description}`, { timeout: timeoutMs }, async (t) => {
      const client = new Client({ name: "broker-clients", version: "1.0.0" }, { versionNegotiation: { mode } });
      const transportOptions = { requestInit: { headers: broker.headers } };
      await client.connect(new StreamableHTTPClientTransport(new URL(broker.url), transportOptions));
      t.after(() => client.close());

      const { tools } = await client.listTools();
      assert.ok(tools.some((tool) => tool.name === "start_duo_session"));
      let session = await callTool(client, "start_duo_session", { project_id: project, flow: "developer/v1", goal });
      while (["created", "running"].includes(session.status)) {
        session = await callTool(client, "get_duo_session", { workflow_id: session.workflow_id, wait_seconds: 10 });
      }
      assert.equal(session.status, "finished");
      assert.match(session.answer, /Committer: Example Developer/);
    });
  }

  test("serves reflection and StartSession to grpcurl", async () => {
    assert.match(await runGrpcurl(broker, [], "list"), /^broker\.v1\.SessionService$/m);
    assert.match(await runGrpcurl(broker, [], "describe", "broker.v1.StartSessionRequest"), /string goal/);
    const dataFlags = ["-d", JSON.stringify({ project, goal })];
    const startResponse = await runGrpcurl(broker, dataFlags, "broker.v1.SessionService/StartSession");
    assert.equal(JSON.parse(startResponse).session.goal, goal);
  });
});
