# Settings go in a file named .env. docs/guides/operate.md has the steps.
x-assay: &assay
  build: .
  init: true
  restart: unless-stopped
  depends_on:
    postgres:
      condition: service_healthy
  env_file: .env
  environment:
    DATABASE_URL: postgresql://assay:${POSTGRES_PASSWORD:?}@postgres/assay
    ASSAY_SECRET_KEY: ${ASSAY_SECRET_KEY:?}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: assay
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, assay]
      interval: 5s
      retries: 12

  web:
    <<: *assay
    command: [serve, --host, 0.0.0.0, --no-worker]
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      start_period: 30s

  worker:
    <<: *assay
    command: [worker]

volumes:
  database:
