// Drives the admin API on port 9525 with @anev/ts-mountebank.
const assert = require("node:assert");
const { Mountebank, Imposter, DefaultStub, HttpMethod } = require("@anev/ts-mountebank");

async function main() {
  const server = new Mountebank().withURL("http://localhost:9525");
  assert.ok(await server.checkIsAlive());
  const stub = new DefaultStub("/stock", HttpMethod.GET, { left: 3 }, 222);
  await server.createImposter(new Imposter().withPort(9547).withRecordRequests(true).withStub(stub));

  const answer = await fetch("http://localhost:9547/stock");
  assert.deepStrictEqual([answer.status, await answer.json()], [222, { left: 3 }]);
  const seen = await server.getImposter(9547);
  assert.deepStrictEqual([seen.numberOfRequests, seen.requests[0].path], [1, "/stock"]);

  await server.deleteImposter(9547);
  await assert.rejects(fetch("http://localhost:9547/stock"));
  console.log("ok: ts-mountebank");
}

main();
