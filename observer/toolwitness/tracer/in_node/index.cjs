// Node loads this before the server. It answers the observer, and keeps nothing alive.
'use strict';

const fs = require('fs');

const FIRST_PORT = 61001;
const LAST_PORT = 61004;
const MAX_LOADED = 501;
const NEVER = 2e9;

// Not before start-up is over: a launcher must hand the tracer on to the real server.
function leaveEnvironment() {
  for (const [name, ours, separator] of [
    ['NODE_OPTIONS', `--require ${__filename}`, ' '],
    ['PYTHONPATH', `${__dirname}/python.zip`, ':'],
  ]) {
    const value = process.env[name] || '';
    if (value === ours) delete process.env[name];
    else if (value.includes(ours)) {
      process.env[name] = value.replace(ours + separator, '').replace(separator + ours, '');
    }
  }
}

// From outside, these look like the server's timers, and would be waited for.
function stopTimersOfV8() {
  const { setFlagsFromString } = require('v8');
  setFlagsFromString('--no-wasm-lazy-compilation');
  if (fs.existsSync(`${__dirname}/unscreened`)) {
    setFlagsFromString(`--gc-memory-reducer-start-delay-ms=${NEVER}`);
  }
}

function load() {
  stopTimersOfV8();
  const net = require('net');
  const own = require('./own.cjs');
  const blocks = require(fs.existsSync(`${__dirname}/marked`) ? './marks.cjs' : './blocks.cjs');
  const sites = require('./sites.cjs');
  const replies = require('./replies.cjs');
  const sleeps = require('./sleeps.cjs');
  const { parse, stringify } = JSON;

  function answer(request) {
    if (request.startsWith('hold')) {
      sleeps.isHeld = true;
      return {};
    }
    if (!request.startsWith('on')) {
      const slept = sleeps.take();
      return { ...blocks.take(), sites: sites.take(), wanted: replies.take(), ...slept };
    }
    leaveEnvironment();
    own.find();
    const { files } = blocks.take();
    sites.switchOn();
    sleeps.switchOn(parse(request.slice(2)));
    if (!files) return {};
    const loaded = files.slice(0, MAX_LOADED).map(({ name, path }) => ({ name, path }));
    const fromTheStart = fs.existsSync(`${__dirname}/from-the-start`);
    const startUp = fromTheStart && { files, from_the_start: true };
    return { loaded, ...startUp };
  }

  const server = net.createServer({ noDelay: true }, (socket) => {
    server.close();
    socket.unref().on('error', () => {});
    socket.on('data', (request) => {
      try {
        socket.write(`${stringify(answer(String(request)))}\n`);
      } catch {
        socket.destroy();
      }
    });
  });
  let port = FIRST_PORT;
  // Naming a host would load the resolver, which reads files. The cell's network is sealed.
  const listen = () => server.listen({ port: port++, exclusive: true });
  server.unref().on('error', () => port <= LAST_PORT && listen());
  listen();

  // A launcher that blocks until its server ends could not answer, so it stops listening.
  const childProcess = require('child_process');
  for (const name of ['spawnSync', 'execFileSync', 'execSync']) {
    childProcess[name] = new Proxy(childProcess[name], {
      apply(run, self, parameters) {
        if (!server.listening) return Reflect.apply(run, self, parameters);
        server.close();
        try {
          return Reflect.apply(run, self, parameters);
        } finally {
          port = FIRST_PORT;
          listen();
        }
      },
    });
  }
}

try {
  if (fs.existsSync(`${__dirname}/started`)) leaveEnvironment(); // A program that the server runs.
  else if (require('worker_threads').isMainThread) load();
} catch {
  // The observer gets no answer, and says so.
}
