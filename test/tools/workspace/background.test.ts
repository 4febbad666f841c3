import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { describeWithSandbox } from '../../support/sandbox.js';
import { until } from '../../support/until.js';
import { drive, newId, openTools } from './support.js';

const SERVER = `let visits = 0;
require('http').createServer((_, reply) => (console.log('visited'), reply.end('visit ' + ++visits))).listen(4100)`;
const VISIT = `node -e "fetch('http://localhost:4100').then((reply) => reply.text()).then(console.log)"`;
const PATIENT_VISIT = `until ${VISIT} 2>/dev/null; do sleep 0.2; done`;
const background = { background: true };

async function serve(options) {
  const script = `server-${newId()}.js`;
  const copy = await openTools(`cat > ${script} <<'END'\n${SERVER}\nEND`, '.', options);
  expect(await copy.run(`node ${script}`, background)).toMatch(/background command 1/);
  return { ...copy, isAlive: () => execFileSync('ps', ['-eo', 'args'], { encoding: 'utf8' }).includes(script) };
}

describeWithSandbox('a background command', () => {
  test("serves the run's later commands and no other run's, until it is stopped", async () => {
    const [copy, other] = [await serve(), await openTools('true')];
    expect([await copy.run(PATIENT_VISIT), await copy.run(VISIT), await other.run(VISIT)]).toEqual([
      expect.stringMatching(/visit 1/),
      expect.stringMatching(/visit 2/),
      expect.stringMatching(/ECONNREFUSED/),
    ]);
    expect(await copy.call('check_background', { id: 1 })).toMatch(/is running[^]*visited\nvisited/);
    expect(await copy.call('check_background', { id: 1, stop: true })).toBe('Background command 1 is stopped.');
    expect([copy.isAlive(), copy.files.background]).toEqual([false, []]);
  });

  test('that ends at once gives its output, and is not kept', async () => {
    const copy = await openTools('true');
    expect(await copy.run('echo broken >&2; exit 3', background)).toMatch(/exit code 3|broken/);
    await copy.run('sleep 0.5');
    expect(copy.files.background ?? []).toEqual([]);
  });

  test('writes only during calls, so the files are always those of the log', async () => {
    const copy = await openTools('true');
    await copy.run('while true; do echo tick >> ticks; sleep 0.02; done', background);
    const count = () => drive(copy.files).look('wc -l < ticks');
    const before = await count();
    await sleep(300);
    expect(await count()).toBe(before);
    await copy.run('until [ $(wc -l < ticks) -gt ' + Number(before) + ' ]; do sleep 0.1; done');
    expect(Number(await count())).toBeGreaterThan(Number(before));
  });

  test('is started again after a rollback, and the model is told', async () => {
    const copy = await serve();
    await copy.lose('run_command', { command: `${PATIENT_VISIT}; touch lost` });
    expect(await copy.run(`${PATIENT_VISIT}; ls lost`)).toMatch(/visit 1[^]*No such file[^]*started again/);
  });

  test('that has a network is not started again, since that may repeat an effect', async () => {
    const copy = await serve({ network: ['localhost:4999'] });
    await copy.lose('run_command', { command: `${PATIENT_VISIT}; touch lost` });
    expect(await copy.run('true')).toMatch(/Start it again if you need it/);
    expect([copy.isAlive(), copy.files.background]).toEqual([false, []]);
  });

  test('ends while its run only waits, and comes back with the next command', async () => {
    const copy = await serve();
    copy.files.isAtWork = async () => false;
    await copy.run(PATIENT_VISIT);
    await until(() => !copy.isAlive());
    expect(await copy.run(PATIENT_VISIT)).toMatch(/visit 1[^]*started again/);
    await copy.source.close();
    expect(copy.isAlive()).toBe(false);
  });
});
