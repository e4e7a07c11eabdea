#include "io/foreign/kaldi_objects.h"
#include "io/text/specifier.h"
#include "lingauss/files.h"
#include "lingauss/kaldi.h"
#include "lingauss/limits.h"

namespace lingauss {

struct ArchiveWriter::State {
  std::string path;
  bool as_text;
  OutputFile archive{path};
  std::unique_ptr<OutputFile> list;
  std::size_t written = 0;
};

ArchiveWriter::ArchiveWriter(const std::string& target) {
  const Specifier specifier(target);
  const std::size_t comma = specifier.list ? specifier.location.find(',') : std::string::npos;
  if (!specifier.archive || (specifier.list && comma == std::string::npos) ||
      specifier.location.starts_with('|')) {
    fail("cannot write ", in_quotes(target), "; give ark:FILE, ark,t:FILE or ark,scp:ARCHIVE,LIST");
  }
  const std::string archive = specifier.location.substr(0, comma);
  const std::string list = specifier.list ? specifier.location.substr(comma + 1) : "";
  if (specifier.list && has_extension(archive, ".gz"))
    fail("cannot write ", in_quotes(target), "; Kaldi cannot follow a list into a gzipped archive");
  if (archive == list) fail("cannot write ", in_quotes(target), "; the archive and its list need two files");
  state_ = std::unique_ptr<State>(new State{archive, specifier.as_text});
  if (specifier.list) state_->list = std::make_unique<OutputFile>(list);
}

ArchiveWriter::ArchiveWriter(ArchiveWriter&&) noexcept = default;
ArchiveWriter& ArchiveWriter::operator=(ArchiveWriter&&) noexcept = default;
ArchiveWriter::~ArchiveWriter() = default;

void ArchiveWriter::write(const Keys& keys, Rows rows) {
  if (keys.size() != rows.rows()) fail("there are ", rows.rows(), " rows but ", keys.size(), " keys");
  std::string entries;
  std::string lines;
  for (Index i = 0; i < rows.rows(); ++i) {
    if (keys[i].empty() || keys[i].find_first_of(" \t\r\n") != std::string_view::npos ||
        std::ssize(keys[i]) > kMaxKeyBytes) {
      fail("the key ", in_quotes(keys[i]),
           " cannot go in an archive, whose keys are single words. Write a .csv file");
    }
    (entries += keys[i]) += ' ';
    if (state_->list) lines += text(keys[i], " ", state_->path, ":", state_->written + entries.size(), "\n");
    if (state_->as_text) {
      append_kaldi_text_vector(entries, rows, i);
    } else {
      append_kaldi_vector(entries += kBinaryMarker, rows, i);
    }
  }
  state_->archive.write(entries);
  state_->written += entries.size();
  if (state_->list) state_->list->write(lines);
}

void ArchiveWriter::discard() noexcept {
  state_->archive.discard();
  if (state_->list) state_->list->discard();
}

void ArchiveWriter::commit() {
  state_->archive.commit();
  if (state_->list) state_->list->commit();
}

}  // namespace lingauss
