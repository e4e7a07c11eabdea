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
  echo "lingauss: the C++ tests need GoogleTest, BLAS, LAPACK and zlib" >&2
  apt_install libgtest-dev libopenblas-dev zlib1g-dev || conda_install libraries gtest openblas zlib || true
  has_cpp_test_libraries || die "the C++ tests need GoogleTest, BLAS, LAPACK and zlib, which could not be installed." \
    "They are libgtest-dev, libopenblas-dev and zlib1g-dev on Debian, and gtest, openblas and zlib on conda-forge"
}

ensure_kaldi() {
  [ -x "$tools/kaldi/bin/ivector-compute-plda" ] || conda_install kaldi 'kaldi=*=cpu*' ||
    die "Kaldi could not be installed from conda-forge, which needs micromamba, mamba or conda"
}

ensure_r() {
  command -v R >/dev/null && command -v make >/dev/null && return
  apt_install r-base-core r-base-dev || die "R 4.2 or newer is needed, with its tools for compiling packages"
}

# ensure_r_package NAME: Debian's build for Debian's R, and otherwise CRAN's, into R's first library.
ensure_r_package() {
  local found="quit(status = !nzchar(system.file(package = '$1')))"
  Rscript -e "$found" && return
  [ "$(R RHOME)" = /usr/lib/R ] && apt_install "r-cran-$1" ||
    Rscript -e "install.packages('$1', repos = sub('@CRAN@', 'https://cloud.r-project.org', getOption('repos')))"
  Rscript -e "$found" || die "the R package $1 is needed, and could not be installed"
}

has_r_headers() {
  export PATH=$PATH:$tools/r-headers/bin PKG_CONFIG_PATH=${PKG_CONFIG_PATH:+$PKG_CONFIG_PATH:}$tools/r-headers/share/pkgconfig
  pkg-config --exists 'eigen3 >= 3.4' 'nlohmann_json >= 3.11' 2>/dev/null &&
    $(R CMD config CC) $(R CMD config CPPFLAGS) -fsyntax-only -x c - 2>/dev/null <<<'#include <zlib.h>'
}

ensure_r_headers() {
  has_r_headers && return
  apt_install pkg-config libeigen3-dev nlohmann-json3-dev zlib1g-dev || true
  has_r_headers || conda_install r-headers pkg-config 'eigen=3.4' nlohmann_json || true
  has_r_headers || die "the R package needs pkg-config, Eigen 3.4, nlohmann-json 3.11 and zlib, which could not be" \
    "installed. With Homebrew: brew install pkg-config eigen nlohmann-json"
}
