FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/wakeline \
    && /opt/wakeline/bin/pip install --no-cache-dir --constraint /source/requirements.txt /source \
    # py-rattler fetches servers for `wakeline up`, which a container has no use for.
    && /opt/wakeline/bin/pip uninstall --yes py-rattler pip setuptools

FROM python:3.11-slim
COPY --from=build /opt/wakeline /opt/wakeline
RUN useradd --uid 65532 --user-group --create-home --home-dir /var/lib/wakeline wakeline
ENV PATH=/opt/wakeline/bin:$PATH
USER 65532:65532
WORKDIR /var/lib/wakeline
ENTRYPOINT ["wakeline"]
CMD ["--help"]
