// Jest has a `process` of its own, so these run the build in a process that stands for a host's.
import { spawnSync } from 'node:child_process';

function runHost(body: string) {
  const program = `
    import { exit } from 'node:process';
    import { setTimeout as sleep } from 'node:timers/promises';
    import { runUserCode, superviseUserCode } from './dist/agent/user-code.js';
    async function call(work) {
      await runUserCode(60_000, (signal) => {
        signal.onabort = () => console.log(signal.reason.message);
        return work(signal);
      }).catch(() => {});
    }
    ${body}
    console.log('alive');`;
  return spawnSync(process.execPath, ['--input-type=module', '-e', program], { encoding: 'utf8' });
}

test.each([
  ['the body', '() => process.exit(3)', 'process.exit(3)'],
  ['an import by name', '() => exit()', 'process.exit()'],
  ['a body that catches it', '() => { try { process.abort() } catch {} }', 'process.abort()'],
  ['a timer', '() => (setTimeout(() => process.exit(3)), sleep(50))', 'process.exit(3)'],
  ['a stray promise', '() => (sleep(1).then(() => process.exit(3)), sleep(50))', 'process.exit(3)'],
])('an exit from %s ends only the call', (_, work, named) => {
  const { status, stdout } = runHost(`await call(${work});`);
  expect([status, stdout.split('\n')]).toEqual([0, [expect.stringContaining(named), 'alive', '']]);
});

test("the host's own exits work during a call, from a handler that the call set off too", () => {
  expect(runHost('void call(() => sleep(50)); process.exit(4);').status).toBe(4);
  const handler = "process.on('uncaughtException', () => process.exit(5));";
  expect(runHost(`${handler} await call(() => (setTimeout(() => null.x), sleep(50)));`).status).toBe(5);
});

test("a timer that outlives its call may end a host's process, and never a worker's own", () => {
  const late = 'await call(() => void setTimeout(() => process.exit(3), 10)); await sleep(50);';
  expect([runHost(late).status, runHost(`superviseUserCode(); ${late}`).status]).toEqual([3, 0]);
});
