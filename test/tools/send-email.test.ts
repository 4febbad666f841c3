import { once } from 'node:events';
import { buffer } from 'node:stream/consumers';
import PostalMime from 'postal-mime';
import { SMTPServer } from 'smtp-server';
import { sendEmail } from '../../src/tools/index.js';
import { deliver } from '../../src/tools/support/smtp.js';
import { cleanUp, failure, holdTimer, toolError, use } from './support.js';

const MAIL = { to: 'ann@example.com', subject: 'Отчёт', body: 'سلام\n.\nBcc: eve@example.net' };
const refusal = (responseCode) => Object.assign(new Error('no'), { responseCode });

async function mailServer({ afterData = (done) => done(), ...handlers } = {}) {
  const inbox = [];
  const server = new SMTPServer({
    authOptional: true,
    allowInsecureAuth: true,
    disabledCommands: ['STARTTLS'],
    disableReverseLookup: true,
    closeTimeout: 1,
    onData(stream, { envelope, user }, done) {
      const recipients = envelope.rcptTo.map(({ address }) => address);
      void buffer(stream).then(async (raw) => {
        inbox.push({ ...(await PostalMime.parse(raw)), recipients, user });
        afterData(done);
      });
    },
    ...handlers,
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanUp(() => new Promise((closed) => server.close(closed)));
  const smtp = { host: '127.0.0.1', port: server.server.address().port };
  const send = (input = {}, options = {}, context = {}) =>
    use(sendEmail({ smtp, from: 'Shop <bot@example.org>', ...options }), { ...MAIL, ...input }, context);
  const hangUp = () => server.connections.forEach((connection) => connection.close());
  return { inbox, smtp, send, hangUp };
}

test('delivers the text as it is, to those named and nobody else', async () => {
  const { inbox, send } = await mailServer();
  expect(await send({ cc: ['bob@example.com'] })).toMatch(/^Sent to ann@example.com, bob@example.com/);
  const recipients = ['ann@example.com', 'bob@example.com'];
  expect(inbox).toMatchObject([{ recipients, subject: MAIL.subject, text: `${MAIL.body}\n`, from: { name: 'Shop' } }]);
});

test('derives the Message-ID from the idempotency key', async () => {
  const { inbox, send } = await mailServer();
  for (const idempotencyKey of ['a\r\nb', 'a\r\nb', 'c']) await send({}, {}, { idempotencyKey });
  const [first, again, other] = inbox.map(({ messageId }) => messageId);
  expect(first).toMatch(/^<\w+@example.org>$/);
  expect([again === first, other === first]).toEqual([true, false]);
});

test('signs in from a URL, and does not retry a wrong password', async () => {
  const onAuth = ({ username, password }, _, done) =>
    done(password === 'p@ss' ? null : refusal(535), { user: username });
  const { inbox, smtp, send } = await mailServer({ onAuth });
  await send({}, { smtp: `smtp://bot:p%40ss@127.0.0.1:${smtp.port}` });
  const wrong = send({}, { smtp: { ...smtp, auth: { user: 'bot', pass: 'wrong' } } });
  await expect(wrong).rejects.toMatchObject(toolError(/not sent.*535/));
  expect(inbox).toMatchObject([{ user: 'bot' }]);
});

test.each([
  { subject: 'Hi\r\nBcc: eve@example.net' },
  { to: 'ann@example.com\nBcc: eve@example.net' },
  { to: 'eve@example.net, ann@example.com' },
  { to: 'eve%example.net@example.com' },
  { to: 'eve@notexample.com' },
  { to: 'eve@example.com.example.net' },
  { cc: ['eve@example.net'] },
  { to: [] },
])('refuses %j before anybody is asked to approve it', async (input) => {
  const tool = sendEmail({ smtp: {}, from: 'bot@example.org', allow: ['@Example.com', 'bob@example.net'] });
  await expect(tool.parse({ ...MAIL, cc: ['BOB@example.net'] })).resolves.toMatchObject({ to: [MAIL.to] });
  await expect(tool.parse({ ...MAIL, ...input })).rejects.toThrow(Object.keys(input)[0]);
});

test('says which recipients the server refused', async () => {
  const { send } = await mailServer({ onRcptTo: ({ address }, _, done) => done(address !== MAIL.to && refusal(550)) });
  expect(await send({ cc: ['bob@example.com'] })).toMatch(/^Sent to ann@example.com with.*\nNot sent to bob.*550/);
  await expect(send({ to: 'bob@example.com' })).rejects.toMatchObject(toolError(/not sent.*550/));
});

test('may be tried again after a failure that certainly sent nothing', async () => {
  const hangsUp = await mailServer({ onMailFrom: () => hangsUp.hangUp() });
  const busy = await mailServer({ afterData: (done) => done(refusal(451)) });
  const silent = await mailServer({ onConnect: holdTimer(300) });
  const retryable = failure('RetryableError', /not sent/);
  await expect(hangsUp.send()).rejects.toMatchObject(retryable);
  await expect(busy.send()).rejects.toMatchObject(retryable);
  await expect(silent.send({}, { timeout: 300 })).rejects.toMatchObject(retryable);
});

test('says that nothing was sent if the time is up before it connects', async () => {
  const { smtp, inbox } = await mailServer();
  const sending = deliver(smtp, { from: 'bot@example.org', to: MAIL.to, messageId: '<1>' }, AbortSignal.abort());
  await expect(sending).rejects.toMatchObject({ name: 'RetryableError' });
  expect(inbox).toEqual([]);
});

test('calls the outcome unknown when the server took the message and did not confirm', async () => {
  const cancel = new AbortController();
  const hangsUp = await mailServer({ afterData: () => hangsUp.hangUp() });
  const stalls = await mailServer({ afterData: () => cancel.abort() });
  const unknown = { name: 'UnknownOutcomeError', message: expect.stringMatching(/did not confirm.*Message-ID/) };
  await expect(hangsUp.send()).rejects.toMatchObject(unknown);
  await expect(stalls.send({}, {}, { signal: cancel.signal })).rejects.toMatchObject(unknown);
});
