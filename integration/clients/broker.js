import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer, request as sendRequest } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

// startBroker runs `broker dev` from PATH with a temporary data directory. It returns the url and headers of the MCP
// client configuration that the command prints, and a function stop that ends the process and deletes the directory.
export async function startBroker() {
  const dataDirectory = await mkdtemp(join(tmpdir(), "broker-clients-"));
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("BROKER_")));
  const flags = ["--listen", "127.0.0.1:0", "--data-dir", dataDirectory, "--log-level", "warn"];
  const brokerProcess = spawn("broker", ["dev", ...flags], { env, stdio: ["ignore", "pipe", "inherit"] });
  await once(brokerProcess, "spawn");
  const exitPromise = once(brokerProcess, "exit");
  const stopBroker = async () => {
    brokerProcess.kill();
    await exitPromise;
    await rm(dataDirectory, { recursive: true });
  };
  for await (const line of createInterface(brokerProcess.stdout)) {
    if (line.includes('"mcpServers"')) {
      return { ...JSON.parse(line).mcpServers.broker, stop: stopBroker };
    }
  }
  await stopBroker();
  throw new Error('broker dev exited before it printed a line that contains "mcpServers"');
}

// startAuthenticatingProxy starts a reverse proxy on a loopback port that forwards each request to url and adds
// headers. It is for a client that cannot send an Authorization header.
export async function startAuthenticatingProxy({ url, headers }) {
  const targetUrl = new URL(url);
  const server = createServer((request, response) => {
    const options = { method: request.method, headers: { ...request.headers, host: targetUrl.host, ...headers } };
    const upstreamRequest = sendRequest(targetUrl, options, (upstreamResponse) => {
      response.writeHead(upstreamResponse.statusCode, upstreamResponse.headers);
      upstreamResponse.pipe(response);
    });
    request.pipe(upstreamRequest).on("error", (error) => response.destroy(error));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${server.address().port}${targetUrl.pathname}`, stop: () => server.close() };
}
