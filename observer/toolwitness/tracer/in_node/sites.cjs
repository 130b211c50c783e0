// Where the server's own code touches a file, a program, a host or a database.
'use strict';

const childProcess = require('child_process');
const fs = require('fs');
const net = require('net');
const path = require('path');
const { fileURLToPath } = require('url');
const own = require('./own.cjs');

const MAX_SITES = 200;
const MAX_OF_ONE_LINE = 8;
const MAX_FRAMES = 8;
const MAX_SUBJECT = 500;
const { O_WRONLY, O_RDWR, O_CREAT } = fs.constants;
const { existsSync, realpathSync } = fs;
// For each function of `fs`, the deed done to each of its first arguments.
const FILE_FUNCTIONS = [
  ['readFile readdir opendir createReadStream', [null]],
  ['writeFile appendFile truncate chmod utimes createWriteStream', ['writes']],
  ['unlink rm rmdir', ['deletes']],
  ['rename', ['deletes', 'writes']],
  ['copyFile cp link', [null, 'writes']],
  ['symlink', [undefined, 'writes']],
];

const sites = new Map();
const counts = new Map();
const wrapped = new WeakSet();
let isOn = false;
exports.sent = 0; // How often this step has turned to a host.
exports.hasRunAProgram = false; // In any step.

function callSites() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    Error.prepareStackTrace = (error, frames) => frames;
    Error.stackTraceLimit = 60;
    return new Error().stack;
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}

exports.callSites = callSites;

function note(kind, deed, subject) {
  if (sites.size >= MAX_SITES) return;
  const stack = [];
  for (const frame of callSites()) {
    const url = frame.getFileName() || '';
    if (!stack.length && /file|absent/.test(kind) && url.startsWith('node:internal/modules')) return;
    const file = own.fileOf(url);
    if (file && stack.length < MAX_FRAMES) {
      stack.push(`${file.name}:${frame.getLineNumber()}:${frame.getColumnNumber() - 1}`);
    }
  }
  const line = `${kind} ${deed} ${stack}`;
  const count = counts.get(line) || 0;
  if (!stack.length || count >= MAX_OF_ONE_LINE) return;
  const text = String(subject()).slice(0, MAX_SUBJECT);
  if (!sites.has(line + text)) {
    counts.set(line, count + 1);
    sites.set(line + text, { kind, deed, subject: text, stack });
  }
}

// A proxy keeps the function's name, length and properties.
function before(owner, name, observe) {
  const real = owner?.[name];
  if (typeof real !== 'function' || wrapped.has(real)) return;
  const proxy = new Proxy(real, {
    apply(target, self, parameters) {
      try {
        if (isOn) observe.apply(self, parameters);
      } catch {
        // The server's own call says what is wrong with its arguments.
      }
      return Reflect.apply(target, self, parameters);
    },
  });
  wrapped.add(proxy);
  Reflect.set(owner, name, proxy);
}

function real(file) {
  if (existsSync(file)) return realpathSync(file);
  return file === '/' ? file : path.join(real(path.dirname(file)), path.basename(file));
}

function noteFile(deed, given, kind = 'file') {
  if (typeof given !== 'string' && !(given instanceof URL) && !Buffer.isBuffer(given)) return;
  note(kind, deed, () => {
    const file = path.resolve(given instanceof URL ? fileURLToPath(given) : String(given));
    return deed === 'deletes' ? path.join(real(path.dirname(file)), path.basename(file)) : real(file);
  });
}

function noteHost(host) {
  exports.sent += 1;
  note('network', 'sends', () => host);
}

function onFiles(name, observe) {
  before(fs, name, observe);
  before(fs, `${name}Sync`, observe);
  before(fs.promises, name, observe);
}

for (const [names, deeds] of FILE_FUNCTIONS) {
  for (const name of names.split(' ')) {
    onFiles(name, (...given) => deeds.forEach((d, at) => d !== undefined && noteFile(d, given[at])));
  }
}
for (const name of ['exists', 'access', 'stat', 'lstat']) {
  onFiles(name, (file) => existsSync(file) || noteFile(null, file, 'absent'));
}
onFiles('mkdir', (folder) => existsSync(folder) || noteFile('writes', folder));
onFiles('open', (file, flags) => {
  const isText = typeof flags === 'string';
  const writes = isText ? /[wa+]/.test(flags) : flags & (O_WRONLY | O_RDWR | O_CREAT);
  noteFile(writes ? 'writes' : null, file);
});

function noteProgram(program) {
  exports.hasRunAProgram = true;
  note('program', 'runs', () => program);
}

before(childProcess.ChildProcess.prototype, 'spawn', (options) => noteProgram(options.file));
before(childProcess, 'execSync', () => noteProgram('/bin/sh'));
before(childProcess, 'spawnSync', noteProgram);
before(childProcess, 'execFileSync', noteProgram);

before(globalThis, 'fetch', (input) => noteHost(new URL(input.url ?? input).hostname));
before(net.Socket.prototype, 'connect', (first, second) => {
  const options = Array.isArray(first) ? first[0] : first;
  if (!options.path) noteHost(options.host || (typeof second === 'string' ? second : 'localhost'));
});

// These are methods, so they can be wrapped late, and only if the server has loaded them.
function wrapLoaded() {
  const has = (name) => process.moduleLoadList.includes(`NativeModule ${name}`);
  const noteSql = (text) => note('sql', undefined, () => text);
  if (has('_http_agent')) {
    before(require('http').Agent.prototype, 'addRequest', (request) => noteHost(request.host));
  }
  if (has('sqlite')) {
    const { DatabaseSync, StatementSync } = require('node:sqlite');
    before(DatabaseSync.prototype, 'exec', noteSql);
    for (const name of ['run', 'get', 'all', 'iterate']) {
      before(StatementSync.prototype, name, function () {
        noteSql(this.sourceSQL);
      });
    }
  }
}

exports.switchOn = () => {
  isOn = true;
  wrapLoaded();
};

exports.take = () => {
  const found = [...sites.values()];
  sites.clear();
  counts.clear();
  exports.sent = 0;
  wrapLoaded();
  return found;
};
