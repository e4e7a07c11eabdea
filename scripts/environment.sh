# Sourced by ./run and ./check, with $root set: makes .venv and builds the package into it when needed.

venv=$root/.venv

die() {
  echo "lingauss: $*" >&2
  exit 1
}

# Runs a set-up step, and shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1 </dev/null) || {
    echo "$output" >&2
    die "this set-up step failed: $*"
  }
}

require_tools() {
  local python=${PYTHON:-python3} compiler=${CXX:-c++}
  command -v "$python" >/dev/null || die "Python 3.11 or newer is needed, and $python was not found"
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    die "Python 3.11 or newer is needed, and $python is $("$python" -V 2>&1). Set PYTHON to a newer one"
  "$python" -c 'import ensurepip, os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null ||
    die "$python lacks its headers or its venv module (on Debian: python3-dev and python3-venv)"
  command -v "$compiler" >/dev/null || die "a C++20 compiler is needed, and $compiler was not found"
  "$compiler" -std=c++20 -fsyntax-only -x c++ - 2>/dev/null <<'PROBE' ||
#include <algorithm>
#include <charconv>
auto write(char (&text)[24]) { return std::to_chars(text, std::ranges::find(text, ' '), 0.5); }
PROBE
    die "$compiler is too old for this C++20 code, which needs g++ 12, Clang 16 or their like. Set CXX to a newer one"
}

# install_requirements GROUP: "build", "run", or an extra of pyproject.toml.
install_requirements() {
  local stamp=$venv/.installed-$1
  [ "$stamp" -nt "$root/pyproject.toml" ] && return
  echo "lingauss: installing the Python packages for '$1' into .venv" >&2
  "$venv/bin/python" "$root/scripts/requirements.py" "$1" >"$venv/requirements.txt"
  quietly "$venv/bin/python" -m pip install --requirement "$venv/requirements.txt"
  touch "$stamp"
}

is_built() {
  [ -e "$venv/.built" ] &&
    [ -z "$(cd "$root" && find pyproject.toml CMakeLists.txt cmake include src python/bindings \
      -newer "$venv/.built" -print -quit)" ]
}

ensure_venv() {
  require_tools
  [ -x "$venv/bin/pip" ] || quietly "${PYTHON:-python3}" -m venv "$venv"
  install_requirements build
}

ensure_built() {
  is_built && return
  ensure_venv
  install_requirements run
  echo "lingauss: compiling, which takes a few minutes the first time" >&2
  touch "$venv/.building"
  PATH=$venv/bin:$PATH quietly "$venv/bin/python" -m pip install --no-build-isolation --no-deps \
    --config-settings=build-dir=build/python --editable "$root"
  quietly "$venv/bin/python" -m compileall -q "$root/python/lingauss" # As pip does for a plain install.
  mv "$venv/.building" "$venv/.built"
}
