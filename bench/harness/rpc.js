// Calls from the harness to its child processes.
import { EventEmitter, once } from 'node:events';

/** In the child. Says that it is ready. */
export function serve(methods) {
  process.on('message', ({ id, method, args }) => {
    Promise.resolve()
      .then(() => methods[method](...args))
      .then(
        (value) => process.send({ id, value }),
        (error) => process.send({ id, error: String(error.stack ?? error) }),
      );
  });
  // A plain exit lets Node write the profile, if one is being taken.
  process.on('SIGTERM', () => process.exit()).on('disconnect', () => process.exit());
  process.send({ id: 'ready' });
}

/** In the harness. Resolves, once the child is ready, to a function that calls its methods and has its `pid`. */
export async function connectToChild(child) {
  const replies = new EventEmitter().setMaxListeners(0);
  child.on('message', (reply) => replies.emit(reply.id, reply));
  await once(replies, 'ready');
  let calls = 0;
  async function call(method, ...args) {
    const id = `call ${calls++}`;
    child.send({ id, method, args });
    const [{ value, error }] = await once(replies, id);
    if (error) throw new Error(error);
    return value;
  }
  return Object.assign(call, { pid: child.pid });
}
