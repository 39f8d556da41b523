# One image for the driver and the workers, on Dask and on Ray. Build it from the project's root.
# The base needs bash, and Python 3.11 or later with venv.
ARG BASE_IMAGE=python:3.11-slim

FROM ${BASE_IMAGE} AS build
RUN python3 -m venv /opt/distsom
COPY requirements/runtime.txt /source/
RUN /opt/distsom/bin/pip install --no-cache-dir --requirement /source/runtime.txt
COPY pyproject.toml README.md LICENSE /source/
COPY distsom /source/distsom
RUN /opt/distsom/bin/pip install --no-cache-dir --no-deps /source
# On x86-64, for every level, so that no pod compiles. Elsewhere, for the CPU that builds the image.
RUN [ "$(uname -m)" != x86_64 ] || set -- --cpu x86-64-v2 --cpu x86-64-v3 --cpu x86-64-v4 --cpu x86-64-v4-vnni; \
    NUMBA_CACHE_DIR=/opt/distsom/kernels /opt/distsom/bin/distsom compile "$@"

FROM ${BASE_IMAGE}
# Rasterio's GDAL needs this library, which a slim base lacks.
RUN ldconfig --print-cache | grep --quiet libexpat.so.1 \
    || (apt-get update && apt-get install --yes --no-install-recommends libexpat1 && rm -rf /var/lib/apt/lists/*)
RUN useradd --uid 10001 --home-dir /tmp --no-create-home distsom
COPY --from=build /opt/distsom /opt/distsom
# Login shells, which KubeRay can start, forget PATH.
RUN ln -s /opt/distsom/bin/distsom /opt/distsom/bin/dask /opt/distsom/bin/ray /usr/local/bin/
# The root may be read-only, so whatever is cached later goes to /tmp.
ENV PATH=/opt/distsom/bin:/usr/local/bin:/usr/bin:/bin \
    HOME=/tmp \
    NUMBA_CACHE_DIR=/opt/distsom/kernels \
    PYTHONUNBUFFERED=1 \
    RAY_USAGE_STATS_ENABLED=0
COPY deploy/check_formats.py /opt/distsom/
RUN HOME=/tmp/check python /opt/distsom/check_formats.py && rm -rf /tmp/check
USER 10001
WORKDIR /tmp
CMD ["distsom", "--help"]
