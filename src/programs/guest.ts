/**
 * The script that the engine runs before a program. It gives the program `tools` and `console`, and the host the
 * means to start it and to hand it results. A program can tamper with all of it, so the host keeps every count itself.
 */
export const GUEST = `({ call, log, finish, fail }) => {
  const [waiting, unhandled] = [new Map(), new Map()];
  const plainly = (_key, value) =>
    typeof value === 'bigint' || value instanceof Error ? String(value)
    : value instanceof Map ? Object.fromEntries(value)
    : value instanceof Set ? [...value]
    : value;
  const show = (value) =>
    typeof value === 'string' || value instanceof Error ? String(value) : (JSON.stringify(value, plainly) ?? String(value));

  const print = (...values) => log(values.map(show).join(' '));
  globalThis.console = { log: print, info: print, warn: print, error: print, debug: print };

  // The error is made at the call, so that its stack has the call's line.
  const toTool = (name) => (input = {}) => new Promise((resolve, reject) => {
    const [error, number] = [new Error(), call(name, JSON.stringify(input, plainly) ?? 'null')];
    if (typeof number === 'string') reject(Object.assign(error, { message: number }));
    else waiting.set(number, { resolve, reject, error });
  });
  const isTool = (name) => typeof name === 'string' && name !== 'then' && name !== 'toJSON';
  globalThis.tools = new Proxy({}, { get: (_, name) => (isTool(name) ? toTool(name) : undefined) });

  // A hook may have rewritten JSON into something else.
  const parse = (text) => { try { return JSON.parse(text); } catch { return text; } };

  return {
    start: (main) => main()
      .then((value) => finish(value === undefined ? '' : show(value)))
      .catch((error) => fail(show(error), String(error?.stack))),
    deliver(number, kind, text) {
      const { resolve, reject, error } = waiting.get(number);
      waiting.delete(number);
      if (kind === 'error') reject(Object.assign(error, { message: text }));
      else resolve(kind === 'json' ? parse(text) : text);
    },
    track: (promise, error, isHandled) => (isHandled ? unhandled.delete(promise) : unhandled.set(promise, error)),
    logUnhandled: () => unhandled.forEach((error) => print('Nothing awaited this:', error)),
  };
}`;
