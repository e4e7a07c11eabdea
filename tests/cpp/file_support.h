#pragma once

#include <filesystem>
#include <fstream>

#include "identity_support.h"

namespace lingauss {

/// Each test has a folder of its own.
struct TestWithFolder : testing::Test {
  std::string folder = testing::TempDir() + "lingauss-XXXXXX";

  void SetUp() override { ASSERT_NE(mkdtemp(folder.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(folder); }

  [[nodiscard]] std::string path(const std::string& name) const { return folder + "/" + name; }
  [[nodiscard]] std::string file_with(const std::string& name, std::string_view bytes) const {
    std::ofstream(path(name), std::ios::binary) << bytes;
    return path(name);
  }
  [[nodiscard]] std::string contents(const std::string& name) const {
    std::ostringstream bytes;
    bytes << std::ifstream(path(name), std::ios::binary).rdbuf();
    return bytes.str();
  }
};

}  // namespace lingauss
