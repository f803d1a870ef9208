# Sourced by the scripts beside it. Sets $root and $python, and makes .venv when it is
# missing or pyproject.toml has changed. ensure_environment's argument names the extras.
root=$(cd "$(dirname "$0")/.." && pwd)
python=$root/.venv/bin/python

find_python() {
    for candidate in ${PYTHON:+"$PYTHON"} python3 python3.13 python3.12 python3.11; do
        if "$candidate" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))' \
            2>/dev/null; then
            echo "$candidate"
            return
        fi
    done
    echo "infogap needs Python 3.11, 3.12 or 3.13. Install one, or set PYTHON to its path." >&2
    return 1
}

ensure_environment() {
    stamp=$root/.venv/installed${1:+-$1}.toml
    if [ -x "$python" ] && cmp -s "$root/pyproject.toml" "$stamp"; then
        return
    fi
    echo "Installing infogap into $root/.venv. PyTorch is large, so this takes a few minutes." >&2
    if [ ! -x "$root/.venv/bin/pip" ]; then
        system_python=$(find_python)
        "$system_python" -m venv "$root/.venv"
    fi
    "$python" -m pip install --quiet --disable-pip-version-check --editable "$root${1:+[$1]}" >&2
    cp "$root/pyproject.toml" "$root/.venv/installed.toml"
    cp "$root/pyproject.toml" "$stamp"
}
