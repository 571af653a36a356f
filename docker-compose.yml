# Five nodes and a coordinator on a generated problem:
#
#     docker compose up
#
# To exit with the run's status, add `--exit-code-from coordinator --abort-on-container-failure`.
# The result goes to results/compose. For other jobs, see `sparsemesh deploy compose`.

x-party: &party
  image: ${SPARSEMESH_IMAGE:-sparsemesh}
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    setup: {condition: service_completed_successfully}

x-node: &node
  <<: *party
  entrypoint: [sparsemesh, node, --keys=keys, --coordinator=coordinator, --bind=0.0.0.0, --supervised]
  restart: on-failure:3

services:
  # Makes each party's keys in a volume of its own, and gives the result's directory to the owner
  # of this file. Only this step runs as root, and it has no network.
  setup:
    image: ${SPARSEMESH_IMAGE:-sparsemesh}
    pull_policy: never
    build:
      context: .
      args: [BASE]
    user: root
    network_mode: none
    entrypoint: [sh, -ec]
    command:
      - |
        sparsemesh keys keys --nodes 5 >/dev/null
        chown -R 10001:10001 keys
        chown --reference=docker-compose.yml results
        install -d -o "$$(stat -c %u docker-compose.yml)" -g 10001 -m 775 results/compose
    volumes:
      - ./docker-compose.yml:/job/docker-compose.yml:ro
      - ./results:/job/results
      - coordinator-keys:/job/keys/coordinator
      - node-0-keys:/job/keys/node-0
      - node-1-keys:/job/keys/node-1
      - node-2-keys:/job/keys/node-2
      - node-3-keys:/job/keys/node-3
      - node-4-keys:/job/keys/node-4

  coordinator:
    <<: *party
    command: [coordinator, --keys=keys, --bind=0.0.0.0, --restart, --out=results/compose, --overwrite]
    volumes:
      - coordinator-keys:/job/keys/coordinator:ro
      - ./results/compose:/job/results/compose

  node-0: {<<: *node, command: [--id=0], volumes: ["node-0-keys:/job/keys/node-0:ro"]}
  node-1: {<<: *node, command: [--id=1], volumes: ["node-1-keys:/job/keys/node-1:ro"]}
  node-2: {<<: *node, command: [--id=2], volumes: ["node-2-keys:/job/keys/node-2:ro"]}
  node-3: {<<: *node, command: [--id=3], volumes: ["node-3-keys:/job/keys/node-3:ro"]}
  node-4: {<<: *node, command: [--id=4], volumes: ["node-4-keys:/job/keys/node-4:ro"]}

networks:
  default:
    internal: true

volumes:
  coordinator-keys:
  node-0-keys:
  node-1-keys:
  node-2-keys:
  node-3-keys:
  node-4-keys:
