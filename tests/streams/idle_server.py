"""A server of three processes that only say who they are. Its supervisor has little patience."""

import os

from fastapi import FastAPI

from streams.runtime.processes import supervisor
from streams.runtime.server import health_router
from streams.runtime.service import Service, run
from streams.settings import load_settings


def make(settings):
    service = Service(settings)
    service.app = FastAPI()
    service.app.include_router(health_router(service.metrics, service.health))
    service.app.get("/who")(lambda: (os.getpid(), int(os.environ["OMP_NUM_THREADS"])))
    return service


if __name__ == "__main__":
    supervisor.HUNG_AFTER = 3
    run(load_settings(), make, 3)
