// Which fields the code looked for in an upstream's reply, and did not find.
'use strict';

const sites = require('./sites.cjs');

const MAX_READ = 3;
const MAX_WANTED = 100 - MAX_READ;
const MAX_KEY = 200;
const MAX_TEXT = 1 << 18;
const MAX_DEPTH = 12;
// What the language and libraries ask of any value.
const ASKED_OF_ALL = /^(then|toJSON|inspect|nodeType|pipe|[_$]{2}.*|_is[A-Z].*|@@.*)$/;
const ASKED_OF_ARRAYS = /^(0|map|filter|forEach|find|reduce|flatMap|some|every|join)$/;
const ENUMERATES = /^.*\n.*\n.*\.(entries|values) \(<anonymous>/;

const { stringify } = JSON;
const wanted = new Map();
const parsed = new Map(); // How many replies of each length.
const targets = new WeakMap();
let read = [];

// The latest comes last, since it is the likeliest cause of an error.
function note(reply, path, type) {
  const key = stringify([reply, path]);
  wanted.delete(key);
  if (wanted.size >= MAX_WANTED) wanted.delete(wanted.keys().next().value);
  wanted.set(key, { reply, path, type });
}

function want(reply, path, key) {
  if (key === Symbol.toPrimitive) note(reply, path, 'string');
  else if (key === Symbol.iterator) note(reply, path, 'array');
  else if (typeof key !== 'string' || ASKED_OF_ALL.test(key)) return;
  else if (ASKED_OF_ARRAYS.test(key)) note(reply, path, 'array');
  else note(reply, [...path, key.slice(0, MAX_KEY)]);
}

function watching(value, reply, path) {
  if (value === null || typeof value !== 'object' || path.length > MAX_DEPTH) return value;
  const isArray = Array.isArray(value);
  const keys = Object.keys(value);
  for (const key of keys) {
    value[key] = watching(value[key], reply, [...path, isArray ? 0 : key.slice(0, MAX_KEY)]);
  }
  const asked = (key) => {
    if (!(key in value)) {
      if (!isArray || typeof key !== 'string' || !/^\d+$/.test(key)) want(reply, path, key);
      else if (key === '0') note(reply, [...path, 0]);
    } else if (typeof key === 'string' && Object.hasOwn(value, key) && key !== 'length') {
      const last = { reply, path: [...path, isArray ? 0 : key.slice(0, MAX_KEY)], found: true };
      read = [...read.slice(1 - MAX_READ), last];
    }
  };
  const proxy = new Proxy(value, {
    get: (target, key, receiver) => (asked(key), Reflect.get(target, key, receiver)),
    has: (target, key) => (asked(key), key in target),
    ownKeys(target) {
      // Not for a copy or a serialiser, which takes any object.
      if (keys.length < 2 && ENUMERATES.test(new Error().stack)) note(reply, path, 'map');
      return Reflect.ownKeys(target);
    },
  });
  targets.set(proxy, value);
  return proxy;
}

// `fetch` and every HTTP client parse a reply with this.
JSON.parse = new Proxy(JSON.parse, {
  apply(parse, self, parameters) {
    const value = Reflect.apply(parse, self, parameters);
    const [text, reviver] = parameters;
    const isReply = sites.sent && !reviver && text?.length < MAX_TEXT && !value?.jsonrpc;
    if (!isReply) return value;
    const before = parsed.get(text.length) ?? 0;
    parsed.set(text.length, before + 1);
    return watching(value, [text.length, before], []);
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
  const found = [...wanted.values(), ...read];
  wanted.clear();
  parsed.clear();
  read = [];
  return found;
};
