#include "lingauss/model_file.h"

#include "io/model/gallery_tensors.h"
#include "io/model/model_kinds.h"
#include "io/text/input.h"
#include "lingauss/files.h"

namespace lingauss {
namespace {

void write_tensor_file(TensorFile& file, const std::filesystem::path& path) {
  OutputFile output(path);
  for (const std::string_view piece : file.pieces()) output.write(piece);
  output.sync();
  output.commit();
}

template <class Read>
auto read_tensor_file(const std::filesystem::path& path, const Read& read) {
  Input input = Input::file(path);
  return at_place(input.name(), [&] {
    TensorFile::check_start(input.peek(9));
    std::error_code not_a_file;
    if (const auto size = std::filesystem::file_size(path, not_a_file); !not_a_file) {
      require_memory(2.0 * static_cast<double>(size), "loading it", "Use a machine with more");
    }
    return read(TensorFile(input.peek(std::string_view::npos)));
  });
}

ModelFile get_lone_model(const TensorFile& file) {
  if (file.has("gallery")) fail("it is a gallery, not a model");
  return get_model(file);
}

}  // namespace

ModelFile ModelFile::load(const std::filesystem::path& path) {
  return read_tensor_file(path, get_lone_model);
}

void ModelFile::save(const std::filesystem::path& path) const {
  TensorFile file;
  put_model(file, *this);
  write_tensor_file(file, path);
}

ModelFile ModelFile::deserialize(std::string_view bytes) { return get_lone_model(TensorFile(bytes)); }

std::string ModelFile::serialize() const {
  TensorFile file;
  put_model(file, *this);
  std::string bytes;
  for (const std::string_view piece : file.pieces()) bytes += piece;
  return bytes;
}

std::string_view ModelFile::estimator() const { return kind_of(model).estimator; }

Verifier ModelFile::verifier() const {
  if (const auto* plain = std::get_if<JointBayesian>(&model)) return *plain;
  if (const auto* chain = std::get_if<Verifier>(&model)) return *chain;
  fail("this ", estimator(), " model cannot score trials; fit a verifier or a joint-bayesian model");
}

void save_gallery(const Gallery& gallery, const std::filesystem::path& path,
                  const std::vector<std::string>& columns) {
  const ModelFile saved{.model = gallery.sets().verifier(), .columns = columns};
  TensorFile file;
  put_model(file, saved);
  put_gallery(file, gallery);
  write_tensor_file(file, path);
}

SavedGallery load_gallery(const std::filesystem::path& path, const std::optional<Verifier>& expected) {
  return read_tensor_file(path, [&](const TensorFile& file) {
    if (!file.has("gallery")) fail("it is a model, not a gallery");
    const ModelFile saved = get_model(file);
    if (expected) require_same_enrolment(saved.verifier(), *expected);
    return SavedGallery{get_gallery(file, expected.value_or(saved.verifier())), saved.columns};
  });
}

bool is_gallery_file(const std::filesystem::path& path) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) return false;
  constexpr std::size_t kMetadataBytes = 4096;
  Input input = Input::file(path);
  const std::string_view start = input.peek(kMetadataBytes).substr(0, kMetadataBytes);
  return start.size() > 8 && start[8] == '{' && start.find(R"("gallery":")") != std::string_view::npos;
}

}  // namespace lingauss
