# Sourced after environment.sh: installs what the tests need from Debian's packages or conda-forge.

tools=$root/.tools
export CMAKE_PREFIX_PATH=$tools/libraries${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}

apt_install() {
  local as_root=()
  echo "lingauss: installing these system packages with apt-get: $*" >&2
  [ "$(id -u)" = 0 ] || as_root=(sudo --non-interactive)
  command -v apt-get >/dev/null && "${as_root[@]}" apt-get update -qq &&
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# conda_install NAME PACKAGE...: into .tools/NAME.
conda_install() {
  local conda
  echo "lingauss: installing from conda-forge into .tools/$1: ${*:2}" >&2
  conda=$(command -v micromamba || command -v mamba || command -v conda) &&
    "$conda" create --yes --quiet --prefix "$tools/$1" --override-channels --channel conda-forge "${@:2}"
}

has_cpp_test_libraries() {
  rm -rf "$root/build/probe"
  cmake -S "$root/cmake/probe" -B "$root/build/probe" -G Ninja >/dev/null 2>&1
}

ensure_cpp_test_libraries() {
  has_cpp_test_libraries && return
  echo "lingauss: the C++ tests need GoogleTest, BLAS and LAPACK" >&2
  apt_install libgtest-dev libopenblas-dev || conda_install libraries gtest openblas || true
  has_cpp_test_libraries || die "the C++ tests need GoogleTest, BLAS and LAPACK, which could not be installed." \
    "They are libgtest-dev and libopenblas-dev on Debian, and gtest and openblas on conda-forge"
}

ensure_kaldi() {
  [ -x "$tools/kaldi/bin/ivector-compute-plda" ] || conda_install kaldi 'kaldi=*=cpu*' ||
    die "Kaldi could not be installed from conda-forge, which needs micromamba, mamba or conda"
}
