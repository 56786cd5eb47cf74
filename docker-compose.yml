# PostgreSQL, two replicas on one volume, and nginx in front. docs/operator.md has the steps.
name: carrel

x-replica: &replica
  build: .
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  environment:
    CARREL_DATABASE_URL: postgresql://carrel@postgres/carrel
    # Apart from the URL, so that it may hold any character.
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD, as in a file named .env}
    CARREL_PUBLIC_URL: ${CARREL_PUBLIC_URL:-http://127.0.0.1:${CARREL_PORT:-8000}}
    CARREL_RATE_LIMIT: ${CARREL_RATE_LIMIT:-0}
    # Empty means as the installation has stored them. A default here would replace that.
    CARREL_HISTORY_DAYS: ${CARREL_HISTORY_DAYS:-}
    CARREL_HISTORY_BYTES: ${CARREL_HISTORY_BYTES:-}
    CARREL_UPLOAD_HOURS: ${CARREL_UPLOAD_HOURS:-}
    # Only nginx reaches a replica, and it overwrites X-Forwarded-For.
    FORWARDED_ALLOW_IPS: "*"
  volumes:
    - data:/data
    - backups:/backups
  networks: [front, back]
  depends_on:
    postgres:
      condition: service_healthy

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: carrel
      POSTGRES_DB: carrel
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD, as in a file named .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    networks: [back]
    healthcheck:
      # Over TCP: while the image sets up a new database, a server answers on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, carrel]
      interval: 2s
      retries: 30

  carrel-1: *replica
  carrel-2: *replica

  nginx:
    image: nginx:stable-alpine
    restart: unless-stopped
    ports:
      - ${CARREL_ADDRESS:-127.0.0.1}:${CARREL_PORT:-8000}:8080
    volumes:
      - ./deploy/nginx.conf:/etc/nginx/conf.d/default.conf:ro
    networks: [front]
    # nginx looks the replicas' addresses up when it starts, so it restarts when they are replaced.
    depends_on:
      carrel-1: {condition: service_healthy, restart: true}
      carrel-2: {condition: service_healthy, restart: true}

networks:
  front:
  back:
    internal: true

volumes:
  data:
  backups:
  postgres:
