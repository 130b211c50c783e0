# Shared by the scripts beside it: finds Pythons, and keeps a virtual environment up to date.

# Without stored bytecode, each start would compile every library again.
unset PYTHONDONTWRITEBYTECODE

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Prints one interpreter for each supported version on this machine, the oldest first.
supported_pythons() {
  local candidate
  for candidate in python3 python3.{11,12,13} "${PYENV_ROOT:-$HOME/.pyenv}"/versions/*/bin/python3; do
    "$candidate" -c '
import sys
if (3, 11) <= sys.version_info[:2] <= (3, 13):
    print(sys.version_info.minor, sys.executable)' 2>/dev/null || true
  done | sort -s -n -u -k1,1 | cut -d' ' -f2-
}

# make_environment FOLDER PYTHON REQUIREMENT
make_environment() {
  local folder=$1 python=$2 requirement=$3 stamp
  if [ -z "$python" ]; then
    echo "error: no Python from 3.11 to 3.13 was found. Install one, and put it on PATH." >&2
    exit 3
  fi
  stamp="$folder/installed-$(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum | cut -d' ' -f1)"
  grep -qsF -- "$requirement" "$stamp" && return
  echo "Installing toolwitness into $folder" >&2
  [ -x "$folder/bin/python" ] || "$python" -m venv --without-pip "$folder"
  local base
  base=$("$python" -c "import sys; print(sys._base_executable)")
  local pip=("$base" -m pip --quiet --disable-pip-version-check --python "$folder/bin/python")
  local wanted=(--constraint "$root/constraints.txt" --editable "$requirement")
  [ -x "$folder/bin/uv" ] || "${pip[@]}" install --constraint "$root/constraints.txt" uv >&2
  # uv is much quicker, but only pip reads pip's own registry settings.
  "$folder/bin/uv" pip install --quiet --system-certs \
    --python "$folder/bin/python" "${wanted[@]}" >&2 || "${pip[@]}" install "${wanted[@]}" >&2
  echo "$requirement" >>"$stamp"
}
