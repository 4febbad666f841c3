import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { approvalKeyPath, approvalSigner, approvalVerifier } from '../../src/settings/approval-proof.js';
import { settingsFrom } from '../../src/settings/settings.js';

const homes = [];
afterAll(() => homes.forEach((home) => rmSync(home, { recursive: true })));

function homeWith(key?) {
  const home = mkdtempSync(join(tmpdir(), 'longhaul-'));
  homes.push(home);
  if (key) writeFileSync(approvalKeyPath(home), key);
  return settingsFrom({}, { home });
}

const settings = homeWith('one key');
const verify = approvalVerifier(settings);
const call = { runId: 'refunds/7', callId: 'toolu_1', tool: 'refund', input: { id: 'A-1', cents: 100 } };
const proof = approvalSigner(settings)(call);

test.each([
  [{}, true],
  [{ input: { cents: 100, id: 'A-1' } }, true],
  [{ callId: 'toolu_1#2' }, true],
  [{ runId: 'refunds/7/1.1-abc/2.1-def' }, true],
  [{ runId: 'refunds' }, false],
  [{ runId: 'refunds/71' }, false],
  [{ callId: 'toolu_2' }, false],
  [{ tool: 'charge' }, false],
  [{ input: { id: 'A-1', cents: 101 } }, false],
])('with %j changed, the proof holds: %s', (change, holds) => {
  expect(verify({ ...call, ...change }, proof)).toBe(holds);
});

test('a missing, malformed or foreign proof is refused', () => {
  const proofs = [undefined, '', 7, 'é'.repeat(proof.length), approvalSigner(homeWith('another key'))(call)];
  expect(proofs.filter((given) => verify(call, given))).toEqual([]);
});

test('without a key, or on a service of your own, nothing is signed or checked', () => {
  for (const unchecked of [homeWith(), { ...settings, embedded: false }]) {
    expect([approvalSigner(unchecked)(call), approvalVerifier(unchecked)(call, undefined)]).toEqual([undefined, true]);
  }
});
