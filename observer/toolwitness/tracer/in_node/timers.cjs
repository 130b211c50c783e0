// When the first timer of the server is due. From outside, V8's own timers look the same.
'use strict';

const pending = new Set();

require('async_hooks')
  .createHook({
    init(id, type, trigger, resource) {
      if (type === 'Timeout') pending.add(resource);
    },
  })
  .enable();

// The process, and the whole seconds until then.
exports.sleeps = () => {
  const now = process.uptime() * 1000;
  let first = 2 ** 31;
  for (const timer of pending) {
    if (timer._destroyed) pending.delete(timer);
    else first = Math.min(first, timer._idleStart + timer._idleTimeout - now || 0);
  }
  return [process.pid, Math.max(0, Math.floor(first / 1000))];
};
