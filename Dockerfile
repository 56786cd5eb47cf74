FROM python:3.11-slim-bookworm AS build
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/carrel UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /source
# The libraries first, so that a change to Carrel alone does not install them again.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --extra postgres --no-install-project
COPY README.md ./
COPY alembic alembic
COPY case-folder-template case-folder-template
COPY service service
RUN uv sync --frozen --no-dev --extra postgres --no-editable

FROM python:3.11-slim-bookworm
# PDFs are written with these fonts.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends fonts-noto-core fonts-noto-cjk fonts-noto-color-emoji \
    && rm -rf /var/lib/apt/lists/*
# A new named volume takes the owner and the mode of the folder that it is mounted on.
RUN groupadd --gid 10001 carrel \
    && useradd --uid 10001 --gid 10001 --no-create-home --shell /usr/sbin/nologin carrel \
    && install --directory --owner carrel --group carrel --mode 0700 /data /backups
COPY --from=build /opt/carrel /opt/carrel
ENV PATH=/opt/carrel/bin:$PATH CARREL_DATA_DIR=/data
USER 10001:10001
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=6s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000, timeout=5); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["carrel", "serve", "--host", "0.0.0.0", "--port", "8000"]
