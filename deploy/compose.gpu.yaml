# Add with a second -f to run the worker on a GPU. The host needs NVIDIA's container toolkit.
services:
  worker:
    image: sae-monitor:cuda
    build: {context: .., dockerfile: deploy/Dockerfile, target: cuda}
    pull_policy: build
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
