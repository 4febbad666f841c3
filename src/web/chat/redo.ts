/** A regenerate or an edit is a new message to the run, whose id and first block say what it replaces. */
import type { ResultBlock, ResultContent } from '../../log/content.js';
import { digest } from './ids.js';

const SUFFIX = /~[\da-f]{8}~\d+$/;

/** A run forgets nothing, since its calls have had their effects. So the model is told what the page has dropped. */
const NOTE =
  '[The user has gone back to this message, which they may have edited. Answer it anew. The calls that you have made still stand.]';

/** Begins the id of each turn that redoes the message with this content. */
export const toRedoPrefix = (id: string, prompt: ResultBlock[]): string => `${id}~${digest(prompt).slice(0, 8)}~`;

export const toRedoPrompt = (prompt: ResultBlock[]): ResultBlock[] => [{ type: 'text', text: NOTE }, ...prompt];

export const isRedo = (turnId: string): boolean => SUFFIX.test(turnId);

export const toMessageId = (turnId: string): string => turnId.replace(SUFFIX, '');

export const toShownPrompt = (turnId: string, prompt: ResultContent): ResultContent =>
  isRedo(turnId) && Array.isArray(prompt) ? prompt.slice(1) : prompt;
