/** The media type of a file, from its first bytes. The API goes by the bytes, and refuses a label that differs. */
export async function detectMediaType(start: Uint8Array): Promise<string | undefined> {
  const { fileTypeFromBuffer } = await import('file-type');
  return (await fileTypeFromBuffer(start.subarray(0, 4100)).catch(() => undefined))?.mime;
}
