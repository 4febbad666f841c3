import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createSecureServer } from 'node:http2';
import { join } from 'node:path';

/** Makes an authority, and under it a certificate for each name. Gives a function from a file's name to its path. */
export function issueCertificates(directory, authority, names) {
  const request = (name, more) => {
    const key = `-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ${name}.key`;
    const args = `req -x509 -days 2 -subj /CN=${name} ${key} -out ${name}.pem ${more}`;
    execFileSync('openssl', args.trim().split(' '), { cwd: directory, stdio: 'pipe' });
  };
  request(authority, '');
  const leaf = `-CA ${authority}.pem -CAkey ${authority}.key -addext basicConstraints=CA:FALSE`;
  for (const name of names) request(name, `${leaf} -addext subjectAltName=DNS:${name}.test`);
  return (file) => join(directory, file);
}

/** Ends TLS in front of a Temporal server, and checks callers as a hosted service does. */
export async function openTlsGateway(upstreamAddress, pathOf, { mutual = false, apiKey = '' } = {}) {
  const [key, cert, ca] = ['server.key', 'server.pem', 'ca.pem'].map((file) => readFileSync(pathOf(file)));
  const server = createSecureServer({ key, cert, ca, requestCert: mutual });
  const upstream = connect(`http://${upstreamAddress}`);
  const sessions = new Set([upstream]);
  const methods = new Set();
  server.on('session', (session) => sessions.add(session));
  server.on('stream', (incoming, headers) => {
    incoming.on('error', () => {});
    if (apiKey && headers.authorization !== `Bearer ${apiKey}`) {
      const refusal = {
        'content-type': 'application/grpc',
        'grpc-status': 16,
        'grpc-message': 'Request unauthorized.',
      };
      return incoming.resume().respond(refusal, { endStream: true });
    }
    methods.add(headers[':path'].split('/').at(-1));
    forward(incoming, upstream.request({ ...headers, ':scheme': 'http' }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    address: `127.0.0.1:${server.address().port}`,
    /** The calls that it has let through. */
    methods,
    close() {
      server.close();
      for (const session of sessions) session.destroy();
    },
  };
}

function forward(incoming, outgoing) {
  let trailers = {};
  incoming.pipe(outgoing);
  incoming.on('close', () => outgoing.destroy()).on('wantTrailers', () => incoming.sendTrailers(trailers));
  outgoing.on('error', () => incoming.destroy()).on('trailers', (sent) => (trailers = sent));
  outgoing.on('response', (headers) => {
    if (incoming.destroyed) return;
    const isOver = 'grpc-status' in headers;
    incoming.respond(headers, { endStream: isOver, waitForTrailers: !isOver });
    if (isOver) outgoing.resume();
    else outgoing.pipe(incoming);
  });
}
