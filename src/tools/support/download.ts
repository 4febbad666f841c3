import { fetch, type Response } from 'undici';
import { networkError } from './http.js';
import { publicOnlyAgent } from './public-network.js';

export interface Download {
  /** The address that answered, after any redirects. */
  url: string;
  status: number;
  contentType: string;
  bytes: Buffer;
  /** Whether there was more than `maxBytes`. */
  cut: boolean;
}

const HEADERS = { 'user-agent': 'longhaul', accept: 'text/html, text/*;q=0.9, */*;q=0.8' };

export async function download(url: URL, allow: string[], maxBytes: number, signal: AbortSignal): Promise<Download> {
  const dispatcher = publicOnlyAgent(allow);
  try {
    const response = await fetch(url, { dispatcher, signal, headers: HEADERS });
    const contentType = response.headers.get('content-type') ?? '';
    return { url: response.url, status: response.status, contentType, ...(await readUpTo(maxBytes, response)) };
  } catch (error) {
    throw networkError(url.host, error);
  } finally {
    await dispatcher.destroy();
  }
}

/** Counts bytes as they leave the decompressor, so a small body cannot swell past the limit. */
async function readUpTo(maxBytes: number, { body }: Response) {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of (body ?? []) as AsyncIterable<Uint8Array>) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > maxBytes) break;
  }
  return { bytes: Buffer.concat(chunks, Math.min(size, maxBytes)), cut: size > maxBytes };
}
