import { keepToken, replaceToken, token } from './token.js';

/** After these errors, what was asked may have been done all the same. */
const INCONCLUSIVE = ['Unreachable', 'Unavailable', 'Internal', 'Unknown'];

export class ApiError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }

  get isInconclusive(): boolean {
    return INCONCLUSIVE.includes(this.code);
  }
}

function failUnreachable(): never {
  throw new ApiError('Unreachable', 'The console does not answer. It may have been stopped.');
}

export const runPath = (id: string): string => `runs/${encodeURIComponent(id)}`;
export const batchPath = (id: string): string => `batches/${encodeURIComponent(id)}`;

export async function request(path: string, init: RequestInit = {}): Promise<Response> {
  const sent = token.peek() ?? '';
  const headers = { authorization: `Bearer ${encodeURI(sent)}`, 'content-type': 'application/json' };
  const response = await fetch(`/api/${path}`, { ...init, headers }).catch(failUnreachable);
  if (response.status !== 401) keepToken(sent);
  else if (replaceToken(sent)) return request(path, init);
  if (response.ok) return response;
  const { error } = (await response.json().catch(() => ({}))) as { error?: { code: string; message: string } };
  throw new ApiError(error?.code ?? 'Unknown', error?.message ?? `The console answered with ${response.status}.`);
}

const readJson = <T>(response: Response) => response.json().catch(failUnreachable) as Promise<T>;

export const get = async <T>(path: string, signal?: AbortSignal): Promise<T> =>
  readJson(await request(path, { signal }));

export const post = async <T = unknown>(path: string, body: object = {}, signal?: AbortSignal): Promise<T> =>
  readJson(await request(path, { method: 'POST', body: JSON.stringify(body), signal }));

/** Gives the body an id. Until a response has come, the same body gets the same id, so a second try repeats nothing. */
export async function postOnce(path: string, kind: 'message' | 'fork', body: object): Promise<string> {
  const [key, content] = [`sending ${path}`, JSON.stringify(body)];
  const earlier = JSON.parse(sessionStorage.getItem(key) ?? '{}') as { id: string; content?: string };
  const id = earlier.content === content ? earlier.id : `${kind}-${crypto.randomUUID().slice(-12)}`;
  sessionStorage.setItem(key, JSON.stringify({ id, content }));
  await post(path, { ...body, id }).catch((error: ApiError) => {
    if (error.code === 'AlreadyExists' && id === earlier.id) return;
    if (!error.isInconclusive) throw error;
    throw new ApiError(error.code, `${error.message} It may have arrived. Trying again is safe: it will count once.`);
  });
  sessionStorage.removeItem(key);
  return id;
}

export async function* readLines({ body }: Response): AsyncGenerator<string> {
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  for (let piece = await reader?.read(); piece && !piece.done; piece = await reader?.read()) {
    const lines = (rest + piece.value).split('\n');
    rest = lines.pop() ?? '';
    yield* lines.filter(Boolean);
  }
  if (rest) yield rest;
}

/** A plain link would not send the token. */
export async function download(path: string, name: string): Promise<void> {
  const href = URL.createObjectURL(await (await request(path)).blob());
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
