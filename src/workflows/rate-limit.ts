import { condition, continueAsNew, defineUpdate, setHandler } from '@temporalio/workflow';
import { type Reservation, RESERVE } from '../log/rate.js';

const IDLE_MS = 30_000;
/** Temporal takes 2,000 updates in one execution. */
const MAX_RESERVATIONS = 500;

/** Hands out a tool's turns, from `freeAt` on. It ends when all are over, and the next call starts it again. */
export async function keepRateLimit(freeAt = 0): Promise<void> {
  let reservations = 0;
  setHandler(defineUpdate<number, [Reservation]>(RESERVE), ({ turns, intervalMs }) => {
    const first = Math.max(freeAt, Date.now());
    freeAt = first + turns * intervalMs;
    reservations++;
    return first;
  });
  const isLong = () => reservations >= MAX_RESERVATIONS;
  do await condition(isLong, Math.ceil(Math.max(0, freeAt - Date.now())) + IDLE_MS);
  while (!isLong() && freeAt > Date.now());
  if (isLong()) await continueAsNew<typeof keepRateLimit>(freeAt);
}
