#!/usr/bin/env bash
# Builds the wheel, installs it, and checks it. Arguments go to pytest. The tests need root, etcd,
# PostgreSQL and Redis.
set -euo pipefail
cd "$(dirname "$0")/../.."

venv=$PWD/target/python/venv
wheels=$PWD/target/python/wheels
export PYTHONDONTWRITEBYTECODE=1 MYPY_CACHE_DIR=$PWD/target/python/mypy PIP_DISABLE_PIP_VERSION_CHECK=1

[ -d "$venv" ] || python3 -m venv "$venv"
PATH=$venv/bin:$PATH
pip install -q celery==5.7.0 eventlet==0.41.4 gevent==26.9.0 'psycopg[binary]==3.3.11' redis==8.2.1 \
    gunicorn==27.0.1 maturin==1.17.0 mypy==2.5.0 pytest==9.2.0

rm -rf "$wheels"
pip wheel -q . --wheel-dir "$wheels" --config-settings profile=dev --config-settings features= \
    --config-settings build-args=--compression-method=stored
pip install -q --force-reinstall --no-index "$wheels"/*.whl

mypy --strict bindings/python/{backend,python/tenure,tests}
# From elsewhere, so that it reads the stubs that were installed.
(cd "$venv" && python -m mypy.stubtest tenure._native)
pytest -q "$@"
