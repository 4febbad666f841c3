import { execFileSync } from 'node:child_process';
import { folderWith } from '../tools/support.js';

const SECRETS = {
  STRIPE_SECRET_KEY: 'made-up-stripe-value',
  PGPASSWORD: 'hunter2',
  AWS_SECRET_ACCESS_KEY: '/madeUp/madeUp/madeUp/madeUp/madeUp12345',
  ACME: 'f3a91c07be5d4e8a9b21c6d0',
  QUOTED_TOKEN: 'made"up\\value1',
};
const ORDINARY = {
  PORT: '8080',
  MAX_TOKENS: '100000',
  AUTH_ENABLED: 'true',
  DATA: '/var/lib/shop/data',
  SIGNING_KEY_FILE: 'keys/signing.pem',
  GOOGLE_APPLICATION_CREDENTIALS: '/etc/shop/account1.json',
  TOKEN_URL: 'https://auth.example.com:8443/oauth/token?contact=me@example.com',
  MODEL: 'claude-haiku-4-5-20251001',
  REGION: 'eu-central-1',
  GREETING: 'Welcome to the shop',
};
const PARTLY = {
  DATABASE_URL: ['postgres://postgres:postgres@db:5432/shop', 'postgres://postgres:[redacted]@db:5432/shop'],
  REDIS_URL: ['redis://:p%40ss-w0rd@cache', 'redis://:[redacted]@cache'],
  FEED: ['https://example.com/feed?page=2&api_key=madeup123', 'https://example.com/feed?page=2&api_key=[redacted]'],
  SQL: ['Server=db;Password=madeup456;Port=1', 'Server=db;Password=[redacted];Port=1'],
  CHAT_WEBHOOK: ['https://example.com/T1/a1b2c3d4e5f6a1b2c3d4e5f6', 'https://example.com/T1/[redacted]'],
};

test('hides the secrets of .env and of the environment, and nothing else', () => {
  const partly = Object.entries(PARTLY).map(([name, [value]]) => [name, value]);
  const settings = [...Object.entries({ ...SECRETS, ...ORDINARY, MAIL_PASS: 'admin' }), ...partly];
  const cwd = folderWith({ '.env': settings.map(([name, value]) => `${name}='${value}'\n`).join('') });
  const cases = [
    ...Object.values(SECRETS).map((value) => [`a ${value} b`, 'a [redacted] b']),
    ...Object.values(ORDINARY).map((value) => [value, value]),
    ...Object.values(PARTLY),
    [JSON.stringify(SECRETS.QUOTED_TOKEN), '"[redacted]"'],
    ['MAIL_PASS=admin for the admin of postgres', 'MAIL_PASS=[redacted] for the admin of postgres'],
    ['p@ss-w0rd, made-up-exported', '[redacted], [redacted]'],
  ];
  const script = `
    const { sanitise } = await import(process.argv[1]);
    console.log(JSON.stringify(JSON.parse(process.argv[2]).map(([text]) => [text, sanitise(text)])));`;
  const module = new URL('../../dist/settings/sanitise.js', import.meta.url).href;
  const args = ['--input-type=module', '-e', script, module, JSON.stringify(cases)];
  const env = { GITHUB_TOKEN: 'made-up-exported' };
  expect(JSON.parse(execFileSync(process.execPath, args, { cwd, env, encoding: 'utf8' }))).toEqual(cases);
});
