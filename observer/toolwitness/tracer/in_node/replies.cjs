// Which fields the code looked for in an upstream's reply, and did not find.
'use strict';

const sites = require('./sites.cjs');

const MAX_WANTED = 100;
const MAX_TEXT = 1 << 18;
const MAX_DEPTH = 12;
// What the language and libraries ask of any value.
const ASKED_OF_ALL = /^(then|toJSON|inspect|nodeType|pipe|[_$]{2}.*|_is[A-Z].*|@@.*)$/;
const ASKED_OF_ARRAYS = /^(\d+|length|map|filter|forEach|slice|find|reduce|flatMap|some|every|join)$/;

const { stringify } = JSON;
const wanted = new Map();
const targets = new WeakMap();

function want(path, key) {
  if (wanted.size >= MAX_WANTED) return;
  if (key === Symbol.iterator || (typeof key === 'string' && ASKED_OF_ARRAYS.test(key))) {
    wanted.set(stringify(path), { path, type: 'array' });
  } else if (typeof key === 'string' && !ASKED_OF_ALL.test(key)) {
    wanted.set(stringify([...path, key]), { path: [...path, key] });
  }
}

function watching(value, path) {
  if (value === null || typeof value !== 'object' || path.length > MAX_DEPTH) return value;
  const isArray = Array.isArray(value);
  for (const key of Object.keys(value)) value[key] = watching(value[key], [...path, isArray ? 0 : key]);
  const missed = (key) => {
    if (key in value) return;
    if (!isArray) want(path, key);
    else if (key === '0' && wanted.size < MAX_WANTED) {
      wanted.set(stringify([...path, 0]), { path: [...path, 0] });
    } else if (typeof key === 'string' && !/^\d+$/.test(key)) want(path, key);
  };
  const proxy = new Proxy(value, {
    get: (target, key, receiver) => (missed(key), Reflect.get(target, key, receiver)),
    has: (target, key) => (missed(key), key in target),
  });
  targets.set(proxy, value);
  return proxy;
}

// `fetch` and every HTTP client parse a reply with this.
JSON.parse = new Proxy(JSON.parse, {
  apply(parse, self, parameters) {
    const value = Reflect.apply(parse, self, parameters);
    const [text, reviver] = parameters;
    const isReply = sites.hasSent && !reviver && text?.length < MAX_TEXT && !value?.jsonrpc;
    return isReply ? watching(value, []) : value;
  },
});

// A proxy cannot be cloned.
function plain(given, seen) {
  const value = targets.get(given) ?? given;
  const isData = Array.isArray(value) || value?.constructor === Object;
  if (!isData) return value;
  if (!seen.has(value)) {
    const copy = Array.isArray(value) ? [] : {};
    seen.set(value, copy);
    for (const key of Object.keys(value)) copy[key] = plain(value[key], seen);
  }
  return seen.get(value);
}

globalThis.structuredClone = new Proxy(structuredClone, {
  apply(clone, self, parameters) {
    try {
      return Reflect.apply(clone, self, parameters);
    } catch (error) {
      if (error?.name !== 'DataCloneError') throw error;
      return clone(plain(parameters[0], new Map()), ...parameters.slice(1));
    }
  },
});

exports.take = () => {
  const found = [...wanted.values()];
  wanted.clear();
  return found;
};
