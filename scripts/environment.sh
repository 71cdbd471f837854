# Sourced by the other scripts: makes a virtual environment, installs into it, and activates it.
# PYTHON chooses the interpreter and VENV the folder.
cd "$(dirname "${BASH_SOURCE[0]}")/.."
VENV=${VENV:-.venv}

if ! cmp -s pyproject.toml "$VENV/installed.toml"; then
    for python in ${PYTHON:-python3 python3.13 python3.12 python3.11 python} ""; do
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && break
    done
    [ -n "$python" ] || { echo "Python 3.11 or later is needed. Set PYTHON to one." >&2; exit 1; }
    extras=test,check
    nvidia-smi >/dev/null 2>&1 && extras+=,cuda
    echo "Installing into $VENV" >&2
    "$python" -m venv "$VENV"
    "$VENV/bin/python" -m pip install --quiet --disable-pip-version-check --editable ".[$extras]"
    cp pyproject.toml "$VENV/installed.toml"
fi
source "$VENV/bin/activate"
