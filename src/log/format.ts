import { UsageError } from '../common/errors.js';

/** The version of what runs and batches store. Data that names none is in format 1, which 0.1.0 wrote. */
export const FORMAT = 3;

/** The newest format that the frozen workflows read. */
export const RELEASED_FORMAT = 2;

export interface Versioned {
  format?: number;
}

export const isOldFormat = ({ format = 1 }: Versioned): boolean => format < FORMAT;

export class NewerFormatError extends UsageError {}

/** Refuses data that this code might misread. A worker that refuses leaves the run to a newer worker. */
export function checkFormat({ format = 1 }: Versioned): void {
  if (format <= FORMAT) return;
  throw new NewerFormatError(
    `This was stored by a newer longhaul, in format ${format}. This one reads up to format ${FORMAT}. Upgrade it.`,
  );
}
