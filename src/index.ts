// A strict package manager hides our copy of zod from a config.
export { z } from 'zod';
export { type Agent, type AgentOptions, type ApprovalRequest, defineAgent } from './agent/agent.js';
export type { DailyBudget } from './agent/daily-budget.js';
export type { GuardedCall, Ruling } from './agent/guards.js';
export type { ModelClient, OtherModel } from './agent/models.js';
export type { VerifyContext } from './agent/done.js';
export { RetryableError, ToolError, UnknownOutcomeError } from './agent/errors.js';
export { content, type ContentBlock } from './agent/returns.js';
export { subagent } from './agent/subagent.js';
export { defineTool, type Tool, type ToolContext, type ToolOptions } from './agent/tool.js';
export type { AsJson } from './common/as-json.js';
export type { Alert } from './log/alert.js';
export type { RunEnd } from './log/end.js';
export type { Budget, Prices } from './log/spec.js';
export { mcpServer, type McpServerOptions } from './tools/mcp/index.js';
