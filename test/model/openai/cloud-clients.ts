import { AnthropicBedrock, AnthropicBedrockMantle } from '@anthropic-ai/bedrock-sdk';
import { AnthropicFoundry } from '@anthropic-ai/foundry-sdk';
import { AnthropicVertex } from '@anthropic-ai/vertex-sdk';
import type { ModelClient } from '../../../src/agent/models.js';

// Without this, the Vertex client would go looking for Google's default credentials.
const authClient = { getRequestHeaders: async () => new Headers({ authorization: 'Bearer test' }) } as never;

export const cloudClients: Record<string, (baseURL: string) => ModelClient> = {
  Bedrock: (baseURL) => new AnthropicBedrock({ baseURL, awsRegion: 'us-east-1', skipAuth: true }),
  'Bedrock Mantle': (baseURL) => new AnthropicBedrockMantle({ baseURL, awsRegion: 'us-east-1', skipAuth: true }),
  Vertex: (baseURL) => new AnthropicVertex({ baseURL, region: 'us-east5', projectId: 'test', authClient }),
  Foundry: (baseURL) => new AnthropicFoundry({ baseURL, apiKey: 'test' }),
};
