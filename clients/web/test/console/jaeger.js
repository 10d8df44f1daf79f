import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import protobuf from 'protobufjs';

/** The fields of OTLP's request that the tests read. */
const OTLP = `
  syntax = "proto3";
  message Request { repeated ResourceSpans resource_spans = 1; }
  message ResourceSpans { repeated ScopeSpans scope_spans = 2; }
  message ScopeSpans { repeated Span spans = 2; }
  message Span { bytes trace_id = 1; string name = 5; repeated KeyValue attributes = 9; }
  message KeyValue { string key = 1; AnyValue value = 2; }
  message AnyValue { string string_value = 1; }`;
const Request = protobuf.parse(OTLP).root.lookupType('Request');

/** Collects spans over OTLP, and lists the names of those that one of Jaeger's URLs asks for. */
export class MockJaeger {
  collectorUrl;
  /** Its pages are under a path, as in the chart. */
  url;
  spans = [];
  #server = createServer((request, response) => this.#answer(request, response).catch(() => response.destroy()));

  async start() {
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    this.collectorUrl = `http://127.0.0.1:${this.#server.address().port}`;
    this.url = `${this.collectorUrl}/jaeger`;
  }

  async #answer(request, response) {
    if (request.method === 'POST' && request.url === '/v1/traces') {
      this.#collect(await buffer(request));
      response.end();
      return;
    }
    const found = this.#find(new URL(request.url, this.url));
    response.writeHead(found.length > 0 ? 200 : 404, { 'content-type': 'text/plain' });
    response.end(found.map(({ name }) => name).join('\n') || 'No such trace');
  }

  #collect(bytes) {
    const scopes = Request.decode(bytes).resourceSpans.flatMap((resource) => resource.scopeSpans);
    for (const { traceId, name, attributes } of scopes.flatMap((scope) => scope.spans)) {
      const tags = Object.fromEntries(attributes.map(({ key, value }) => [key, value?.stringValue]));
      this.spans.push({ trace: Buffer.from(traceId).toString('hex'), name, tags });
    }
  }

  #find({ pathname, searchParams }) {
    if (pathname !== '/jaeger/search') return this.spans.filter(({ trace }) => pathname === `/jaeger/trace/${trace}`);
    const wanted = Object.entries(JSON.parse(searchParams.get('tags')));
    return this.spans.filter(({ tags }) => wanted.every(([key, value]) => tags[key] === value));
  }

  stop() {
    this.#server.close();
    this.#server.closeAllConnections();
  }
}
