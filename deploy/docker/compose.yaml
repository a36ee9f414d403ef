# One worker and one standby. On the host, `tenure run worker --store ./data` contends with both.
services:
  worker:
    build:
      context: .
      args:
        BASE: ${BASE:-busybox}
    deploy:
      replicas: 2
    restart: always
    network_mode: none
    volumes:
      # A bind mount, since the host does not see a named volume. A typo must not make a new store.
      - type: bind
        source: ./data
        target: /data
