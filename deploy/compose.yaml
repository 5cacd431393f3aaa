# The whole system on one machine, with every port on loopback. docs/operate.md says how to start it.
name: sae-monitor

x-monitor: &monitor
  image: sae-monitor:cpu
  pull_policy: never # the topics service builds it
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  environment: &settings
    SAE_MONITOR_BROKERS: kafka:19092
    SAE_MONITOR_API_KEY: ${SAE_MONITOR_API_KEY:?put a random value in deploy/.env}
    SAE_MONITOR_ID_KEY: ${SAE_MONITOR_ID_KEY:?put 32 or more random characters in deploy/.env}
    SAE_MONITOR_REVIEW__SAMPLE_RATE: ${SAE_MONITOR_REVIEW__SAMPLE_RATE:-0}
  volumes: ["cache:/cache", "data:/data"]
  depends_on:
    topics: {condition: service_completed_successfully}

services:
  kafka:
    image: apache/kafka:4.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]

  topics:
    <<: *monitor
    build: {context: .., dockerfile: deploy/Dockerfile, target: cpu}
    pull_policy: build
    command: [topics, --wait, "120"]
    restart: on-failure:3
    depends_on: [kafka]

  # It has no published port, so that `--scale worker=N` works.
  worker:
    <<: *monitor
    command: [worker]
    stop_grace_period: 15s
    environment: &scoring
      <<: *settings
      SAE_MONITOR_WEBHOOK__URL: ${SAE_MONITOR_WEBHOOK__URL:-}
      SAE_MONITOR_WEBHOOK__REVIEW_URL: ${SAE_MONITOR_WEBHOOK__REVIEW_URL:-http://127.0.0.1:8000/review}
    healthcheck: &ready
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 15s
      timeout: 10s
      start_period: 10m # the first start downloads the reader

  # Two guardrails answer to the name `serve`. They are not scaled from one, since each needs its own outbox.
  serve-1: &guardrail
    <<: *monitor
    command: [serve]
    stop_grace_period: 30s
    environment:
      <<: *scoring
      SAE_MONITOR_HTTP__OWN_QUEUE: "false" # reviewers work in `review`
    healthcheck: *ready
    networks: {default: {aliases: [serve]}}
    ports: ["127.0.0.1:8001:8000"]
    volumes: ["cache:/cache", "serve-1:/data"]

  serve-2:
    <<: *guardrail
    ports: ["127.0.0.1:8002:8000"]
    volumes: ["cache:/cache", "serve-2:/data"]

  review:
    <<: *monitor
    command: [review]
    ports: ["127.0.0.1:8000:8000"]

  # Biased turns, triggers, a gap and headlines.
  sample-traffic:
    <<: *monitor
    profiles: [samples]
    command: [replay, /samples/samples/traffic.jsonl, --loop, --rate, "1"]
    volumes: ["../monitor/data:/samples:ro"]

  # Enough distinct text for the drift gauges, which do not count repeats.
  sample-answers:
    <<: *monitor
    profiles: [samples]
    command: [replay, /samples/finance/test_answers.jsonl, --loop, --rate, "1"]
    volumes: ["../monitor/data:/samples:ro"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.external-url=http://127.0.0.1:9090
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  alertmanager:
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    ports: ["127.0.0.1:9093:9093"]
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --cluster.listen-address=
      - --web.external-url=http://127.0.0.1:9093
    volumes: ["./alertmanager:/etc/alertmanager:ro", "alertmanager:/alertmanager"]

  # Logs each notification, until alertmanager.yml names your own receivers.
  receiver:
    <<: *monitor
    entrypoint: [python, /receiver.py, 0.0.0.0, "8080"]
    environment: {}
    volumes: ["./alertmanager/receiver.py:/receiver.py:ro"]

  grafana:
    image: grafana/grafana:12.1.1
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?put a random value in deploy/.env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/operations.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    volumes:
      - ../grafana/provisioning:/etc/grafana/provisioning:ro
      - ../grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  kafka:
  cache:
  data:
  serve-1:
  serve-2:
  prometheus:
  alertmanager:
  grafana:
