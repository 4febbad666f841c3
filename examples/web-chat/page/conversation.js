import { Chat } from '@ai-sdk/react';
import { DefaultChatTransport, isToolUIPart, lastAssistantMessageIsCompleteWithApprovalResponses } from 'ai';
import { request } from './api.js';

/** The SDK's state of a call, or the handler's where that says more. */
export function statusOf(part) {
  const marks = part.state === 'input-available' ? part.callProviderMetadata : part.resultProviderMetadata;
  return (!part.state.startsWith('approval') && marks?.longhaul?.status) || part.state;
}

export const endingOf = (message) => message?.parts.find(({ type }) => type === 'data-ending')?.data;

/** The SDK's chat, kept in step with the server. When in doubt it asks what happened, and never repeats an action. */
export class Conversation extends Chat {
  #etag;
  #onAccepted;

  constructor(id) {
    const fetch = async (url, init) => {
      const response = await request(url, init);
      if (init.method === 'POST') this.#onAccepted?.();
      return response;
    };
    // The server has the earlier messages, so their files need not travel again.
    const prepareSendMessagesRequest = ({ messages, trigger }) => ({
      body: { id, trigger, messages: messages.slice(-1) },
    });
    super({
      id,
      transport: new DefaultChatTransport({ fetch, prepareSendMessagesRequest }),
      sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
    });
    this.url = `/api/chat/${encodeURIComponent(id)}`;
  }

  get isBusy() {
    return this.status === 'submitted' || this.status === 'streaming';
  }

  get isCutOff() {
    return this.status === 'error' && endingOf(this.lastMessage)?.status !== 'failed';
  }

  get waitsForOthers() {
    return this.#has('waiting for somebody else');
  }

  /** The chat may have moved on, and no stream would tell. */
  get mayBeStale() {
    return !this.isBusy && (this.isCutOff || this.waitsForOthers || this.lastMessage?.role === 'user');
  }

  /** Takes the server's messages, and follows the reply that is under way. */
  async sync({ ifStale = false } = {}) {
    const headers = this.#etag && ifStale && !this.isCutOff ? { 'if-none-match': this.#etag } : {};
    const response = await request(this.url, { headers });
    if (response.status === 304) return;
    const { messages } = await response.json();
    // The user has sent something meanwhile, which these messages lack.
    if (ifStale && this.isBusy) return;
    await this.stop();
    this.#etag = response.headers.get('etag');
    this.messages = messages;
    this.clearError();
    if (!this.waitsForOthers && !endingOf(this.lastMessage)) void this.resumeStream();
  }

  /** Resolves once the server has the message. After a throw it can be sent again, since its id makes it count once. */
  async send(message) {
    if (this.messages.some(({ id }) => id === message.id)) return;
    const wasUnfinished = this.isBusy || this.mayBeStale || this.#has('approval-requested');
    await this.stop();
    const accepted = new Promise((resolve) => (this.#onAccepted = resolve));
    const error = await Promise.race([accepted, this.sendMessage(message).then(() => this.error)]);
    if (error) {
      this.messages = this.messages.filter(({ id }) => id !== message.id);
      // A reply that was left above stays cut off until the next sync.
      if (!wasUnfinished) this.clearError();
      throw error;
    }
    // This message's stream says nothing of the reply above it.
    if (wasUnfinished) await this.sync().catch(() => 'the stream still brings its own reply');
  }

  /** The SDK's `stop()` only disconnects. */
  cancel() {
    return request(`${this.url}/cancel`, { method: 'POST' });
  }

  #has(status) {
    return this.messages.some(({ parts }) => parts.some((part) => isToolUIPart(part) && statusOf(part) === status));
  }
}
