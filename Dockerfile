ARG BASE=python:3.11-slim

FROM ${BASE} AS build
# More packages: scipy for sparse data or dct2, pywavelets, or what a custom method imports.
ARG EXTRA=""
COPY requirements.lock /source/
RUN python3 -m venv /opt/sparsemesh \
    && /opt/sparsemesh/bin/pip install --no-cache-dir --constraint /source/requirements.lock \
        click cryptography msgpack networkx numpy pyzmq threadpoolctl ${EXTRA}
COPY . /source
RUN /opt/sparsemesh/bin/pip install --no-cache-dir --no-deps /source \
    && /opt/sparsemesh/bin/pip uninstall --yes pip setuptools \
    && find /opt/sparsemesh -name tests -type d -prune -exec rm -r {} +

FROM ${BASE}
COPY --from=build /opt/sparsemesh /opt/sparsemesh
ENV PATH=/opt/sparsemesh/bin:$PATH
RUN install -d -o 10001 -g 10001 /job
WORKDIR /job
USER 10001:10001
ENTRYPOINT ["sparsemesh"]
