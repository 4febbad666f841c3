/** The part of the AI SDK's UI message stream that a chat uses. Only version 7 knows `reset-step`. */
import { z } from 'zod';

type Call = { toolCallId: string; providerExecuted?: boolean; providerMetadata?: object };

/** What the SDK has no state for: a call waits for somebody else, may have had its effect, or was never made. */
type CallStatus = 'waiting for somebody else' | 'running' | 'approved' | 'unknown' | 'stopped' | 'moved';

export const toMark = (status: CallStatus) => ({ providerMetadata: { longhaul: { status } } });

export type Chunk =
  | { type: 'start'; messageId: string }
  | { type: 'start-step' | 'reset-step' | 'finish-step' | 'abort' }
  | { type: 'text-start' | 'reasoning-start'; id: string }
  | { type: 'text-delta' | 'reasoning-delta'; id: string; delta: string }
  | { type: 'text-end' | 'reasoning-end'; id: string; providerMetadata?: object }
  | { type: 'source-url'; sourceId: string; url: string; title?: string }
  | ({ type: 'tool-input-available'; toolName: string; input: unknown } & Call)
  | ({ type: 'tool-approval-request'; approvalId: string } & Call)
  | ({ type: 'tool-output-available'; output: unknown } & Call)
  | ({ type: 'tool-output-error'; errorText: string } & Call)
  | ({ type: 'tool-output-denied' } & Call)
  | { type: 'data-ending'; data: { status: 'failed' | 'cancelled'; text: string } }
  | { type: 'finish'; finishReason: 'stop' | 'tool-calls' }
  | { type: 'error'; errorText: string };

const part = z.object({
  type: z.string(),
  text: z.string().optional(),
  url: z.string().optional(),
  filename: z.string().optional(),
  mediaType: z.string().optional(),
  toolCallId: z.string().optional(),
  state: z.string().optional(),
  providerExecuted: z.boolean().optional(),
  output: z.unknown().optional(),
  errorText: z.string().optional(),
  approval: z.object({ id: z.string(), approved: z.boolean().optional(), reason: z.string().optional() }).optional(),
});

export const messageSchema = z.object({
  id: z.string().min(1).max(150),
  role: z.enum(['user', 'assistant'], "The last message must be the user's, or a reply with decisions in it"),
  parts: z.array(part),
});

/** Only one of the messages is used, so only that one is checked. */
export const postSchema = z.object({
  id: z.string().min(1).max(200),
  messages: z.array(z.looseObject({})).min(1),
  trigger: z.enum(['submit-message', 'regenerate-message']).default('submit-message'),
  messageId: z.string().nullish(),
});

export type Part = z.infer<typeof part>;
export type UiMessage = z.infer<typeof messageSchema>;

export const toReplyId = (turnId: string): string => `${turnId}~reply`;

export const toTurnId = (replyId: string): string | undefined => /^(.+)~reply$/.exec(replyId)?.[1];

export const lastStep = (parts: Part[]): Part[] =>
  parts.slice(parts.findLastIndex(({ type }) => type === 'step-start') + 1);
