# Three nodes behind nginx. The front door is on localhost:8080 and the admin API on localhost:2525.
#
#   export MB_APIKEY=$(openssl rand -hex 16) RIFT_CLUSTER_SECRET=$(openssl rand -hex 32)
#   docker compose -f deploy/compose.yaml up --build
name: fissure

x-node: &node
  build: { context: .., dockerfile: deploy/Dockerfile }
  entrypoint: [sh, /etc/fissure/member.sh]
  environment:
    MB_APIKEY: ${MB_APIKEY:?set a key for the admin API}
    MB_CONFIGFILE: /etc/fissure/mocks.json
    MB_DATADIR: /data
    RIFT_FRONT_DOOR: "8080"
    RIFT_CLUSTER_SECRET: ${RIFT_CLUSTER_SECRET:?set a secret for the members to share}
  configs:
    - { source: member, target: /etc/fissure/member.sh }
    - { source: mocks, target: /etc/fissure/mocks.json }
  healthcheck:
    test: [CMD, fissure, healthcheck, --url, "http://127.0.0.1:2526/readyz"]
    interval: 2s
    start_period: 30s
  restart: unless-stopped
  # Twice --cluster-leave-timeout.
  stop_grace_period: 20s

services:
  # The addresses are fixed because nginx looks names up only when it starts.
  node1:
    <<: *node
    command: [node1, node1, node2, node3]
    networks: { fleet: { ipv4_address: 172.30.25.11 } }
    volumes: [node1:/data]
  node2:
    <<: *node
    command: [node2, node1, node2, node3]
    networks: { fleet: { ipv4_address: 172.30.25.12 } }
    volumes: [node2:/data]
  node3:
    <<: *node
    command: [node3, node1, node2, node3]
    networks: { fleet: { ipv4_address: 172.30.25.13 } }
    volumes: [node3:/data]
  balancer:
    image: nginx:stable
    configs:
      - { source: nginx, target: /etc/nginx/nginx.conf }
    depends_on:
      node1: { condition: service_healthy }
      node2: { condition: service_healthy }
      node3: { condition: service_healthy }
    networks: [fleet]
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:2525:2525"]
    restart: unless-stopped

configs:
  member: { file: member.sh }
  mocks: { file: ../examples/shop.json }
  nginx: { file: nginx.conf }

networks:
  fleet:
    ipam: { config: [{ subnet: 172.30.25.0/24 }] }

volumes: { node1: {}, node2: {}, node3: {} }
