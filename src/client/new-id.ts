import { randomBytes } from 'node:crypto';

export const newId = (kind: string): string => `${kind}-${randomBytes(5).toString('hex')}`;
