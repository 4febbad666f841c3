import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startServer } from '../../src/embedded/index.js';
import { sequence, toolCall } from '../../src/testing/index.js';
import { openProject, until } from '../embedded/project.js';

const directory = mkdtempSync(join(tmpdir(), 'longhaul-'));
let server, project;

beforeAll(async () => {
  server = await startServer({ directory, tuned: false });
  project = await openProject({ TEMPORAL_ADDRESS: server.address });
});
afterAll(async () => {
  await Promise.all([project.close(), server.stop()]);
  rmSync(directory, { recursive: true });
});

test('status says what the service lacks', async () => {
  const { worker, notices } = await project.json(['status']);
  expect(worker).toBeNull();
  expect(notices.join('\n')).toMatch(/longhaul worker\nRetention is only 24 hours.*\n.*LONGHAUL_PAYLOAD_DIR/);
});

test('a foreground worker serves it, and SIGTERM lets the running call finish', async () => {
  const worker = project.spawn(['worker']);
  let log = '';
  worker.stderr.on('data', (chunk) => (log += chunk));
  try {
    project.model.play(sequence([toolCall('hold')]));
    await project.json(['run', 'go', '--id', 'own', '--detach']);
    await until(() => project.read('starts'));
    expect((await project.json(['status'])).worker.identities).toEqual([expect.stringContaining(`${worker.pid}@`)]);
    worker.kill('SIGTERM');
    await until(() => log.includes('Letting running calls finish'));
    project.write('go');
    expect(await once(worker, 'exit')).toEqual([0, null]);
  } finally {
    worker.kill('SIGKILL');
  }
  expect((await project.json(['show', 'own'])).steps[0].calls[0].result).toBe('first');
  expect(existsSync(join(project.dir, '.longhaul'))).toBe(false);
});

test('a namespace that does not exist, and a service that is down, are named', async () => {
  const missing = await project.cli(['status'], { TEMPORAL_NAMESPACE: 'typo' });
  expect([missing.code, missing.stderr]).toEqual([2, expect.stringMatching(/typo is not found/)]);
  await server.stop();
  const down = await project.cli(['status']);
  expect([down.code, down.stderr]).toEqual([2, expect.stringContaining(server.address)]);
});
