import { Readable } from 'node:stream';
import { promisify } from 'node:util';
import MailComposer from 'nodemailer/lib/mail-composer';
import { resolveSMTPOptions } from 'nodemailer/lib/shared';
import SMTPConnection, {
  type AuthenticationType,
  type Envelope,
  type Options,
  type SentMessageInfo,
  type SMTPError,
} from 'nodemailer/lib/smtp-connection';
import { RetryableError, ToolError, UnknownOutcomeError } from '../../agent/errors.js';
import { errorMessage } from '../../common/errors.js';

export type SmtpOptions = Options & { service?: string; auth?: AuthenticationType };

type Mail = ConstructorParameters<typeof MailComposer>[0] & { messageId: string };

/** Uses a bare connection, because a transport does not tell whether a failure came before the message left. */
export async function deliver(smtp: string | SmtpOptions, mail: Mail, signal: AbortSignal): Promise<SentMessageInfo> {
  const options = requireTlsForPassword(resolveSMTPOptions(smtp));
  const message = new MailComposer(mail).compile();
  const bytes = await message.build();
  let handedOver = false;
  // The connection reads this only once the server has accepted the envelope and asked for the data.
  function* data() {
    handedOver = true;
    yield bytes;
  }
  if (signal.aborted) throw explain(signal.reason as SMTPError, false, mail.messageId);
  const connection = new SMTPConnection(options);
  const broken = new Promise<never>((_, reject) => {
    connection.on('error', reject).once('end', () => setImmediate(reject, new Error('the connection was closed')));
    signal.addEventListener('abort', () => reject(new Error('the server took too long')));
  });
  try {
    return await Promise.race([broken, sendMail(connection, options, message.getEnvelope(), Readable.from(data()))]);
  } catch (error) {
    throw explain(error as SMTPError, handedOver, mail.messageId);
  } finally {
    connection.close();
  }
}

/** Left to itself, the library sends a password in the clear to a server that offers no TLS. */
function requireTlsForPassword(options: SmtpOptions): SmtpOptions {
  const isLocal = ['localhost', '127.0.0.1', '::1'].includes(options.host ?? 'localhost');
  return { ...options, requireTLS: options.requireTLS ?? (Boolean(options.auth) && !isLocal) };
}

async function sendMail(connection: SMTPConnection, { auth }: SmtpOptions, envelope: Envelope, data: Readable) {
  await promisify(connection.connect.bind(connection))();
  if (auth && connection.allowsAuth) await promisify(connection.login.bind(connection))(auth);
  const sent = await promisify(connection.send.bind(connection))(envelope, data);
  connection.quit();
  return sent;
}

function explain(error: SMTPError, handedOver: boolean, messageId: string): Error {
  const { responseCode = 0, code } = error;
  if (handedOver && responseCode < 400) {
    return new UnknownOutcomeError(
      `The server had the email but did not confirm it (${errorMessage(error)}). Its Message-ID is ${messageId}.`,
    );
  }
  const isFinal = responseCode >= 500 || (code === 'EAUTH' && responseCode < 400);
  return new (isFinal ? ToolError : RetryableError)(`The email was not sent: ${errorMessage(error)}`, { cause: error });
}
