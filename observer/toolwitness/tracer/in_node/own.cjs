// Which files are the server's own: the package or project that was launched.
'use strict';

const { existsSync, realpathSync } = require('fs');
const path = require('path');
const { fileURLToPath } = require('url');

const MAX_LEVELS = 5;
const names = new Map();
let root = '';

function rootOf(script) {
  const installed = /^.*\/node_modules\/(?:@[^/]+\/)?[^/]+(?=\/)/.exec(script);
  if (installed) return installed[0];
  let folder = path.dirname(script);
  for (let level = 0; level < MAX_LEVELS; level++, folder = path.dirname(folder)) {
    // A build's folder may have one too, which only names the kind of module.
    const isBuild = /\/(dist|build|out|esm|cjs)$/.test(folder);
    if (!isBuild && existsSync(`${folder}/package.json`)) return folder;
  }
  return path.dirname(script);
}

function resolved(word) {
  try {
    return realpathSync(require.resolve(path.resolve(word)));
  } catch {
    return '';
  }
}

const [, main = '', ...words] = process.argv;
let script = main && resolved(main);
// A runner's argument: `ts-node server.ts`.
if (script.includes('/node_modules/')) {
  script = words.filter((word) => /\.[cm]?tsx?$/.test(word)).map(resolved).find(Boolean) || script;
}

exports.find = () => {
  root = script && rootOf(script);
};

// A file's path, and its name below the root. Null if it is not own.
exports.fileOf = (url) => {
  if (!names.has(url)) {
    const file = url.startsWith('file:') ? fileURLToPath(url) : url;
    const name = root && file.startsWith(`${root}/`) ? file.slice(root.length + 1) : '';
    names.set(url, name && !name.includes('node_modules/') ? { name, path: file } : null);
  }
  return names.get(url);
};
