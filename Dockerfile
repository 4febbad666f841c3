# A longhaul worker. It serves the config in /app/agents: mount a folder there, or copy one in an image of your own.
FROM node:22.22.0-bookworm-slim AS base

FROM base AS build
WORKDIR /build
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts scripts
COPY src src
COPY starter starter
RUN npm run build && npm prune --omit=dev --ignore-scripts
# As a package among its dependencies, longhaul and zod are found by a config that has no node_modules.
RUN mkdir node_modules/longhaul && mv package.json dist starter node_modules/longhaul && chmod +x node_modules/longhaul/dist/cli/main.js

FROM base
# The worker's gRPC client trusts the system's authorities, and the slim image has none. Workspaces need bubblewrap and git.
RUN apt-get update && apt-get install --yes --no-install-recommends bubblewrap ca-certificates git && rm -rf /var/lib/apt/lists/*
COPY --from=build /build/node_modules /app/node_modules
# A new volume takes the owner of the directory that it is mounted on.
RUN ln -s /app/node_modules/longhaul/dist/cli/main.js /usr/local/bin/longhaul && install -d -o node -g node /app/agents /payloads /workspaces
USER node
WORKDIR /app/agents
ENV LONGHAUL_HEALTH_ADDRESS=8081
# glibc would keep freed memory for each of the SDK's threads.
ENV MALLOC_ARENA_MAX=2
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
  CMD ["node", "-e", "fetch('http://127.0.0.1:8081/ready').then(({ ok }) => process.exit(ok ? 0 : 1))"]
ENTRYPOINT ["longhaul"]
CMD ["worker"]
