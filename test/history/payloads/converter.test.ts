import { randomBytes } from 'node:crypto';
import { mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { defaultPayloadConverter } from '@temporalio/common';
import { dataConverterFor, isEncrypting } from '../../../src/history/payloads/converter.js';
import { directoryDriver } from '../../../src/history/payloads/directory-driver.js';
import { settingsFrom } from '../../../src/settings/settings.js';

const [OLD, NEW] = [0, 1].map(() => randomBytes(32).toString('base64'));
const makeCodec = (keys) => dataConverterFor(settingsFrom({ LONGHAUL_ENCRYPTION_KEY: keys })).payloadCodecs[0];
const plain = defaultPayloadConverter.toPayload({ prompt: 'confidential' });
const listValues = (payloads) => payloads.map((payload) => defaultPayloadConverter.fromPayload(payload));

test('the first key encrypts, every key decrypts, and plain payloads still read', async () => {
  const [old] = await makeCodec(OLD).encode([plain]);
  const rotated = makeCodec(`${NEW}, ${OLD}`);
  const [fresh, again] = await rotated.encode([plain, plain]);
  expect(Buffer.from(fresh.data).includes('confidential')).toBe(false);
  expect(fresh.data).not.toEqual(again.data);
  expect(listValues(await rotated.decode([old, fresh, plain]))).toEqual(listValues([plain, plain, plain]));
  await expect(makeCodec(OLD).decode([fresh])).rejects.toThrow(/LONGHAUL_ENCRYPTION_KEY does not hold it/);
  await expect(makeCodec('').decode([fresh])).rejects.toThrow(/LONGHAUL_ENCRYPTION_KEY is not set/);
});

test('a changed ciphertext is refused', async () => {
  const [encrypted] = await makeCodec(OLD).encode([plain]);
  encrypted.data[20] ^= 1;
  await expect(makeCodec(OLD).decode([encrypted])).rejects.toThrow(/was changed/);
});

test('every codec counts as encrypting but ours without a key', () => {
  const foreign = { encode: async (payloads) => payloads, decode: async (payloads) => payloads };
  expect([[], [makeCodec('')], [makeCodec(OLD)], [makeCodec(''), foreign]].map(isEncrypting)).toEqual([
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
  expect(listValues(await driver.retrieve(context, claims))).toEqual(listValues([plain, plain]));

  writeFileSync(files[0], 'other');
  await expect(driver.retrieve(context, claims)).rejects.toThrow(/damaged/);
  await expect(driver.retrieve(context, [{ claimData: { sha256: '../file' } }])).rejects.toThrow(/malformed/);
  rmSync(directory, { recursive: true });
  await expect(driver.retrieve(context, claims)).rejects.toThrow(/same payload directory/);
});
