import { signal } from '@preact/signals';

const TOKEN = 'longhaul-token';

export const token = signal(localStorage.getItem(TOKEN));
export const isRefused = signal(false);

export function keepToken(given: string): void {
  localStorage.setItem(TOKEN, given);
  token.value = given;
  isRefused.value = false;
}

export class ApiError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export const runPath = (id: string): string => `runs/${encodeURIComponent(id)}`;
export const batchPath = (id: string): string => `batches/${encodeURIComponent(id)}`;

export async function request(path: string, init: RequestInit = {}): Promise<Response> {
  const sent = token.peek();
  const headers = { authorization: `Bearer ${encodeURI(sent ?? '')}`, 'content-type': 'application/json' };
  const response = await fetch(`/api/${path}`, { ...init, headers }).catch(() => {
    throw new ApiError('Unreachable', 'The console does not answer. Check that "longhaul console" still runs.');
  });
  if (response.ok) return response;
  if (response.status === 401 && sent === token.peek()) isRefused.value = true;
  const { error } = (await response.json().catch(() => ({}))) as { error?: { code: string; message: string } };
  throw new ApiError(error?.code ?? 'Unknown', error?.message ?? `The console answered with ${response.status}.`);
}

export async function post<T = unknown>(path: string, body: object = {}): Promise<T> {
  return (await request(path, { method: 'POST', body: JSON.stringify(body) })).json() as Promise<T>;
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
