# Temporal on Postgres, its UI, and longhaul's workers and console. See docs/operating.md.
name: longhaul

x-database-password: &database-password ${POSTGRES_PASSWORD:-temporal}

services:
  postgres:
    image: postgres:16.10
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: *database-password
    networks: [database]
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that initialises a new volume answers on the socket and then stops.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, temporal]
      interval: 5s
      retries: 30

  schema:
    image: temporalio/admin-tools:1.31.0
    entrypoint: [sh, /deploy/create-schema.sh]
    environment:
      SQL_PASSWORD: *database-password
    networks: [database]
    volumes:
      - ./deploy/create-schema.sh:/deploy/create-schema.sh:ro
    depends_on:
      postgres: { condition: service_healthy }

  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: *database-password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /deploy/dynamic-config.yaml
      # Fixed for good by the first start.
      NUM_HISTORY_SHARDS: 128
    networks: [default, database]
    ports:
      - 127.0.0.1:7233:7233
    volumes:
      - ./deploy/dynamic-config.yaml:/deploy/dynamic-config.yaml:ro
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, '7233']
      interval: 5s
      retries: 30
    depends_on:
      schema: { condition: service_completed_successfully }

  namespace:
    image: temporalio/admin-tools:1.31.0
    entrypoint: [sh, /deploy/create-namespace.sh]
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NAMESPACE: default
    volumes:
      - ./deploy/create-namespace.sh:/deploy/create-namespace.sh:ro
    depends_on:
      temporal: { condition: service_healthy }

  ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      # On Linux the host reaches this container's own address too, where no proxy stands in front.
      TEMPORAL_DISABLE_WRITE_ACTIONS: 'true'
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, 'http://127.0.0.1:8080/']
      interval: 15s
    depends_on:
      temporal: { condition: service_healthy }

  # The UI answers any Host header, so a web page could read runs by DNS rebinding. This lets only localhost through.
  ui-proxy:
    build: .
    restart: unless-stopped
    init: true
    entrypoint: [node, /app/node_modules/longhaul/dist/embedded/ui-proxy-main.js, '0.0.0.0:8080', 'ui:8080']
    ports:
      - 127.0.0.1:8080:8080
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:8080/').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    depends_on:
      ui: { condition: service_healthy }

  # No name and no published port, so that `--scale worker=N` works. The image has its health check.
  worker:
    build: .
    restart: unless-stopped
    init: true
    # Running calls finish first. This is a tool's default timeout.
    stop_grace_period: 10m
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      LONGHAUL_PAYLOAD_DIR: /payloads
      LONGHAUL_WORKSPACE_DIR: /workspaces
      LONGHAUL_UI_URL: http://127.0.0.1:8080
      # These pass through from the shell or from .env, if they are set.
      ANTHROPIC_API_KEY:
      ANTHROPIC_BASE_URL:
      LONGHAUL_ENCRYPTION_KEY:
      LONGHAUL_MAX_MODEL_REQUESTS:
      LONGHAUL_METRICS_ADDRESS:
      OTEL_EXPORTER_OTLP_ENDPOINT:
    volumes:
      - ${LONGHAUL_AGENTS:-./deploy/agents}:/app/agents:ro
      - payloads:/payloads
      - workspaces:/workspaces
    # Docker's defaults refuse a workspace's sandbox. This allows it, and loosens the container. See docs/repository.md.
    # security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
    depends_on:
      namespace: { condition: service_completed_successfully }

  # Its link, with the token, is in its log.
  console:
    build: .
    restart: unless-stopped
    init: true
    command: [console, --host, 0.0.0.0, --port, '8090']
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      LONGHAUL_PAYLOAD_DIR: /payloads
      LONGHAUL_WORKSPACE_DIR: /workspaces
      LONGHAUL_UI_URL: http://127.0.0.1:8080
      LONGHAUL_CONSOLE_TOKEN:
      LONGHAUL_ENCRYPTION_KEY:
    ports:
      - 127.0.0.1:8090:8090
    volumes:
      - payloads:/payloads
      - workspaces:/workspaces
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:8090/').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    depends_on:
      namespace: { condition: service_completed_successfully }

networks:
  # Tools run in the workers, which have no business with Temporal's database.
  database:
    internal: true

volumes:
  database:
  payloads:
  workspaces:
