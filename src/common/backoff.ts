/** The pause before the next try: `firstMs` after the first failure, and growing from there. */
export function backOff(failures: number, { firstMs, maxMs, factor = 2 }: Backoff): number {
  return Math.min(maxMs, firstMs * factor ** (failures - 1));
}

interface Backoff {
  firstMs: number;
  maxMs: number;
  factor?: number;
}
