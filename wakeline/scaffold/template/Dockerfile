FROM python:3.11-slim

# For `--nats embedded`.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends nats-server \
    && rm -rf /var/lib/apt/lists/*

COPY wheels/ /wheels/
RUN pip install --no-cache-dir /wheels/wakeline-*.whl

WORKDIR /app
COPY pyproject.toml *.py ./
RUN pip install --no-cache-dir .

USER 65532:65532
ENTRYPOINT ["wakeline"]
