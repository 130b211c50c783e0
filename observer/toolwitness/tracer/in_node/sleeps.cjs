// Cuts short the pauses before requests, such as a throttle's or a retry's. A line is one once a
// call has slept there and then sent a request. If it outlasts a reply, it is a timer instead, and
// keeps its time in this process.
'use strict';

const timers = require('timers/promises');
const sites = require('./sites.cjs');

const LONG = 250;
const SHORT = 20;
const MAX_LINES = 16;
const { toString } = Function.prototype;

const pending = new Set();
const ended = new Map(); // For each line, how much this step had sent when its first sleep ended.
const usual = new Map();
const satThrough = new Set();
const outlasting = new Set();
let wasCut = false;
exports.isHeld = false; // Until the next reply, every sleep takes its time.

// How long to sleep, and what to call after that.
function begin(delay) {
  const isTheServers = (frame) => frame.getFileName()?.startsWith(__dirname) === false;
  // The nearest lines may be a helper's, which a timer uses too.
  const frames = sites.callSites().filter(isTheServers).slice(0, 3);
  const places = frames.map((frame) => `${frame.getFileName().slice(-40)}:${frame.getLineNumber()}`);
  const line = places.join(' ');
  const sleep = { line };
  pending.add(sleep);
  const end = () => pending.delete(sleep) && !ended.has(line) && ended.set(line, sites.sent);
  // A program that it waits for would not be any faster.
  if (!satThrough.has(line) || outlasting.has(line) || exports.isHeld || sites.hasRunAProgram) {
    return [Math.min(delay, usual.get(line) ?? delay), end]; // A throttle may want all it was cut by.
  }
  if (!usual.has(line)) usual.set(line, delay);
  wasCut = true;
  return [SHORT, end];
}

const isLong = (delay) => typeof delay === 'number' && delay >= LONG;
// Any other callback may be that of a deadline.
const settlesAPromise = (callback) =>
  typeof callback === 'function' && toString.call(callback) === 'function () { [native code] }' &&
  callback.name === '';

globalThis.setTimeout = new Proxy(setTimeout, {
  apply(set, self, [callback, delay, ...values]) {
    if (!isLong(delay) || !settlesAPromise(callback)) return set(callback, delay, ...values);
    const [chosen, end] = begin(delay);
    return set((value) => (end(), callback(value)), chosen, ...values);
  },
});

timers.setTimeout = new Proxy(timers.setTimeout, {
  apply(set, self, [delay, ...rest]) {
    if (!isLong(delay)) return set(delay, ...rest);
    const [chosen, end] = begin(delay);
    return set(chosen, ...rest).then((value) => (end(), value));
  },
});

// `known` are the lines that calls have sat through in other cells.
exports.switchOn = (known) => {
  for (const line of known) satThrough.add(line);
  ended.clear();
};

exports.take = () => {
  for (const { line } of pending) outlasting.add(line);
  pending.clear();
  const isNew = (line) => !satThrough.has(line) && !outlasting.has(line);
  const followed = [...ended.keys()].filter((line) => ended.get(line) < sites.sent);
  ended.clear();
  const answer = { hurried: wasCut, sleeps: followed.filter(isNew).slice(0, MAX_LINES) };
  for (const line of answer.sleeps) satThrough.add(line);
  wasCut = exports.isHeld = false;
  return answer;
};
