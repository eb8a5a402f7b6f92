FROM python:3.15-slim AS build
WORKDIR /src
COPY pyproject.toml uv.lock ./
COPY scripts/get_uv.py scripts/
ENV UV_PROJECT_ENVIRONMENT=/opt/scalebank UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
RUN "$(python scripts/get_uv.py)" sync --frozen --no-dev --no-install-project
COPY README.md ./
COPY app app
COPY migrations migrations
RUN "$(python scripts/get_uv.py)" sync --frozen --no-dev --no-editable

FROM python:3.15-slim
RUN useradd --uid 10001 --create-home scalebank && install -d -o scalebank -m 0700 /data
COPY --from=build /opt/scalebank /opt/scalebank
ENV PATH=/opt/scalebank/bin:$PATH SCALEBANK_DATA_DIR=/data SCALEBANK_HOST=0.0.0.0
# Install PostgreSQL now, so that the embedded server and backups need no download at run time.
RUN python -c "import os; from scalebank.db.programs import find_program; \
os.symlink(find_program('postgres').parent, '/opt/postgres-bin')"
ENV SCALEBANK_POSTGRES_BIN_DIR=/opt/postgres-bin
USER 10001
WORKDIR /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=30s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health', timeout=5)"]
ENTRYPOINT ["scalebank"]
CMD ["serve"]
