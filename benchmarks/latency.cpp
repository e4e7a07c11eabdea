// latency MODEL: prints the seconds for one pair of raw rows, and for one trial between prepared sets.

#include <lingauss/error.h>
#include <lingauss/model_file.h>

#include <chrono>
#include <iostream>

namespace {

template <class Work>
double seconds_each(const Work& work) {
  constexpr int kCalls = 2000;
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (int round = 0; round < 10; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < kCalls; ++call) work();
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  return best.count() / kCalls;
}

}  // namespace

int main(int count, char** arguments) try {
  using namespace lingauss;
  if (count != 2) throw InvalidInput("usage: latency MODEL");
  const Verifier verifier = load_model(arguments[1]).verifier();
  const MatrixOf<float> first = MatrixOf<float>::Random(1, verifier.columns());
  const MatrixOf<float> second = MatrixOf<float>::Random(1, verifier.columns());
  const Sets enroll(verifier, first);
  const Sets test(verifier, second);
  const Trial trial{0, 0};
  std::cout << seconds_each([&] { score_pairs(verifier, first, second); }) << ' '
            << seconds_each([&] { score_trials(enroll, test, {&trial, 1}); }) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
