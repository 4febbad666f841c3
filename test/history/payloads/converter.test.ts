import { randomBytes } from 'node:crypto';
import { mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { defaultPayloadConverter } from '@temporalio/common';
import { dataConverterFor, isEncrypting } from '../../../src/history/payloads/converter.js';
import { directoryDriver } from '../../../src/history/payloads/directory-driver.js';
import { settingsFrom } from '../../../src/settings/settings.js';

const [OLD, NEW] = [0, 1].map(() => randomBytes(32).toString('base64'));
const codecOf = (keys) => dataConverterFor(settingsFrom({ LONGHAUL_ENCRYPTION_KEY: keys })).payloadCodecs[0];
const plain = defaultPayloadConverter.toPayload({ prompt: 'confidential' });
const valuesOf = (payloads) => payloads.map((payload) => defaultPayloadConverter.fromPayload(payload));

test('the first key encrypts, every key decrypts, and plain payloads still read', async () => {
  const [old] = await codecOf(OLD).encode([plain]);
  const rotated = codecOf(`${NEW}, ${OLD}`);
  const [fresh, again] = await rotated.encode([plain, plain]);
  expect(Buffer.from(fresh.data).includes('confidential')).toBe(false);
  expect(fresh.data).not.toEqual(again.data);
  expect(valuesOf(await rotated.decode([old, fresh, plain]))).toEqual(valuesOf([plain, plain, plain]));
  await expect(codecOf(OLD).decode([fresh])).rejects.toThrow(/LONGHAUL_ENCRYPTION_KEY does not hold it/);
  await expect(codecOf('').decode([fresh])).rejects.toThrow(/LONGHAUL_ENCRYPTION_KEY is not set/);
});

test('a changed ciphertext is refused', async () => {
  const [sealed] = await codecOf(OLD).encode([plain]);
  sealed.data[20] ^= 1;
  await expect(codecOf(OLD).decode([sealed])).rejects.toThrow(/was changed/);
});

test('every codec counts as encrypting but ours without a key', () => {
  const foreign = { encode: async (payloads) => payloads, decode: async (payloads) => payloads };
  expect([[], [codecOf('')], [codecOf(OLD)], [codecOf(''), foreign]].map(isEncrypting)).toEqual([
    false,
    false,
    true,
    true,
  ]);
});

test('a payload is stored once and privately, and damage or a stray path is refused', async () => {
  const directory = mkdtempSync(join(tmpdir(), 'longhaul-'));
  const driver = directoryDriver(directory);
  const context = { limiter: { permit: (_item, operation) => operation() } };
  const claims = await driver.store(context, [plain, plain]);
  const files = readdirSync(directory).map((name) => join(directory, name));
  expect(files.map((file) => statSync(file).mode & 0o777)).toEqual([0o600]);
  expect(valuesOf(await driver.retrieve(context, claims))).toEqual(valuesOf([plain, plain]));

  writeFileSync(files[0], 'other');
  await expect(driver.retrieve(context, claims)).rejects.toThrow(/damaged/);
  await expect(driver.retrieve(context, [{ claimData: { sha256: '../file' } }])).rejects.toThrow(/malformed/);
  rmSync(directory, { recursive: true });
  await expect(driver.retrieve(context, claims)).rejects.toThrow(/same payload directory/);
});
