"""A server on Node with a reader and a writer, and no dependency."""

NODE = """
const fs = require('fs');
function call(name, { text }) {
  if (typeof text !== 'string') throw new Error('text must be a string');
  switch (name) {
    case 'count':
      return [text.length];
    case 'save':
      fs.appendFileSync('saved.txt', text + '\\n');
      return ['😀', text];
  }
}
const inputSchema = { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] };
const results = {
  initialize: () => ({ protocolVersion: '2025-06-18', capabilities: { tools: {} }, serverInfo: { name: 'n', version: '1' } }),
  'tools/list': () => ({ tools: [
    { name: 'count', inputSchema, annotations: { readOnlyHint: true } },
    { name: 'save', inputSchema, annotations: { destructiveHint: false } },
  ] }),
  'tools/call': (p) => ({ content: [{ type: 'text', text: JSON.stringify(call(p.name, p.arguments)) }] }),
};
require('readline').createInterface({ input: process.stdin }).on('line', (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return;
  let reply;
  try { reply = { result: results[method](params) }; }
  catch (error) { reply = { error: { code: results[method] ? -32602 : -32601, message: error.message } }; }
  console.log(JSON.stringify({ jsonrpc: '2.0', id, ...reply }));
});
"""  # noqa: E501
