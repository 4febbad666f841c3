/** A message did not reach the server, so a call in it has not run. */
export class NotSentError extends Error {
  override readonly name = 'NotSentError';
}
