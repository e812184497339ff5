name: tierline

x-tierline: &tierline
  build: .
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

services:
  secrets:
    <<: *tierline
    command: [make-secrets]
    network_mode: none
    healthcheck: { disable: true }
    volumes: [secrets:/secrets]

  database:
    image: postgres:17
    restart: unless-stopped
    depends_on:
      secrets: { condition: service_completed_successfully }
    environment:
      POSTGRES_USER: tierline
      POSTGRES_PASSWORD_FILE: /secrets/password
    volumes: [database:/var/lib/postgresql/data, secrets:/secrets:ro]
    networks: [storage]
    shm_size: 256mb
    healthcheck:
      # Over TCP, because the server that runs during the first set-up listens on a socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tierline]
      interval: 2s
      retries: 60

  tierline:
    <<: *tierline
    restart: unless-stopped
    depends_on:
      database: { condition: service_healthy }
    environment:
      TIERLINE_DATABASE_URL: postgresql://tierline@database/tierline
      PGPASSFILE: /secrets/pgpass
    volumes: [cache:/cache, secrets:/secrets:ro]
    networks: [default, storage]
    ports: ["127.0.0.1:8000:8000"]
    stop_grace_period: 30s

networks:
  storage: { internal: true }

volumes:
  cache:
  database:
  secrets:
