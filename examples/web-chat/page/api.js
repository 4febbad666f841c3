/** The handler has refused a request, and so done nothing. */
export class Refusal extends Error {}

/** As `fetch`, but a failure throws an error whose message is fit to show. */
export async function request(url, init) {
  const response = await fetch(url, init).catch((error) => {
    throw error.name === 'AbortError' ? error : new Error('The server cannot be reached.');
  });
  if (response.status < 400) return response;
  const { error } = await response.json().catch(() => ({}));
  const message = error?.message ?? 'The server has failed.';
  throw response.status < 500 ? new Refusal(message) : new Error(message);
}
